// What Redis costs a server: node bench/layers/redis.js. It needs a build, and redis-server on the PATH.
import { HANDSHAKE, MODERN, workloads } from '../workloads.js';
import { compare, withReplicas } from './replicas.js';

await withReplicas(async ({ alone, first, second }) => {
  for (const revision of [MODERN, HANDSHAKE]) {
    const echo = { workload: workloads.echo(), revision };
    await compare(`Plain calls in ${revision}`, 32, {
      'without Redis': { ...echo, url: alone },
      'with Redis': { ...echo, url: first },
    });
  }
  const change = { workload: workloads.change(1), revision: MODERN };
  await compare('From a call that makes a change until a subscriber has heard', 1, {
    'on the same replica': { ...change, url: alone },
    'on another replica': { ...change, url: first, listenAt: second },
  });
});
