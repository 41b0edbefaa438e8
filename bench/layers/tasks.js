// Task polls a second: node bench/layers/tasks.js. It needs a build, and redis-server on the PATH.
import { connect } from '../../dist/node.js';
import { followTasks, TASKS_EXTENSION } from '../../dist/tasks.js';
import { INFO } from '../servers/catalog.js';
import { expect, MODERN } from '../workloads.js';
import { compare, withReplicas } from './replicas.js';

const capabilities = { extensions: { [TASKS_EXTENSION]: {} } };

/** Starts tasks on one replica, and gives a workload that polls them in turn. */
async function polls(url) {
  const client = await connect({ url }, INFO);
  const tasks = followTasks(client);
  const start = async () => (await tasks.start({ name: 'long-job', arguments: { text: '' } })).task.taskId;
  const ids = await Promise.all(Array.from({ length: 16 }, start));
  await client.close();
  return {
    capabilities,
    method: 'tasks/get',
    variants: ids.length,
    // The raw client takes the header Mcp-Name from `name`.
    params: (variant) => ({ taskId: ids[variant], name: ids[variant] }),
    check: ({ result }, variant) =>
      expect(`${result?.taskId} ${result?.status}`, `${ids[variant]} working`, 'the task'),
  };
}

await withReplicas(async ({ alone, first, second }) => {
  await compare('Polls of running tasks', 32, {
    'in memory': { workload: await polls(alone), revision: MODERN, url: alone },
    'on Redis, from another replica': { workload: await polls(first), revision: MODERN, url: second },
  });
});
