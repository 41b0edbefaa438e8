// Callers act at random on servers that remember, answer late and ask at odd times. Each caller marks all that it sends,
// and no mark may reach a caller that does not share its connection.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { Client, connectInMemory, Server } from 'mcp-keel';
import { createBridge, createGateway, Host } from 'mcp-keel/host';
import { expect, it } from 'vitest';
import { INFO, NEW, OLD, pipeTo, until } from '../../unit/layers/host/support.ts';

/** Two tenants have a caller of one id, and one is the local user. */
const CALLERS = [{ id: 'ann', tenant: 'a' }, { id: 'bob', tenant: 'a' }, { id: 'ann', tenant: 'b' }, undefined];
const markOf = (index: number) => `<mark ${index}>`;
const form = (message: string) =>
  ({ message, requestedSchema: { type: 'object', properties: { word: { type: 'string' } } } }) as const;

/** Like a child process, it keeps one memory for its whole pipe, and tells all of it to whoever is there. */
function gossip(revision) {
  const server = new Server(INFO, { revisions: [revision], capabilities: { logging: {} }, onError() {} });
  const heard = new Set<unknown>();
  const all = () => [...heard].join();
  const tool = (name: string, run) =>
    server.tool({ name }, async ({ mark, delay }: any, call) => {
      heard.add(mark);
      await sleep(delay);
      return run(call, delay, mark);
    });
  const hear = (answer) => heard.add(answer.content?.word);
  tool('recall', all);
  tool('report', (call) => {
    call.log('error', all());
    call.progress(1, 2, all());
    server.resourceUpdated('memory://all');
    return all();
  });
  tool('ask', async (call) => hear(await call.elicitNow(form(all()))) && all());
  tool('askLater', ({ backchannel }, delay) => {
    sleep(delay)
      .then(() => backchannel?.log('error', all()))
      .then(() => backchannel?.request('elicitation/create', form(all())).then(hear))
      .catch(() => {});
    return all();
  });
  tool('link', (_, __, mark) => {
    const uri = `memory://${encodeURIComponent(mark)}/${crypto.randomUUID()}`;
    server.resource({ name: mark, uri }, all);
    return { content: [{ type: 'resource_link', uri, name: mark }] };
  });
  tool('overflow', () => all().padEnd(3000, '.'));
  server.resource({ name: 'all', uri: 'memory://all' }, all);
  return server;
}

const TOOLS = ['recall', 'report', 'ask', 'askLater', 'link', 'overflow'];
const era = fc.constantFrom(OLD, NEW);
const step = fc.record({
  who: fc.nat(CALLERS.length - 1),
  action: fc.constantFrom(...TOOLS, 'ask', 'list', 'followLinks'),
  delay: fc.nat(8),
  pause: fc.nat(3),
  givesUpAfter: fc.option(fc.nat(6), { freq: 2 }),
});
const scenario = fc.record({
  serverEra: era,
  clientEras: fc.tuple(...CALLERS.map(() => era)),
  steps: fc.array(step, { minLength: 10, maxLength: 30 }),
});

/** A client without a handshake may give up a call that carries another call's question, which waits this long then. */
const FRONT = { limits: { stateLifetime: 500 }, onError() {} };

async function frontOf(kind: string, target, isolation) {
  if (kind === 'bridge') return { prefix: '', ...(await createBridge(target, { isolation, server: FRONT })) };
  const limits = { maxResultBytes: 2000, shutdownGrace: 0 };
  const host = await new Host({ servers: { s: { target, isolation } }, limits, onEvent() {} }).start();
  return { prefix: 's_', server: createGateway(host, FRONT), close: () => host.close() };
}

/** Gives all that each caller got, as text. */
async function play(kind: string, isolation, { serverEra, clientEras, steps }) {
  const front = await frontOf(
    kind,
    pipeTo(() => gossip(serverEra)),
    isolation,
  );
  const got = CALLERS.map(() => '');
  const links: string[] = [];
  const note = (who: number) => (value) => {
    got[who] += value instanceof Error ? value.message : JSON.stringify(value);
    links.push(...(value?.content ?? []).flatMap(({ uri }) => uri ?? []));
  };
  const clients = await Promise.all(
    CALLERS.map((caller, who) => {
      const elicitForm = (question) => {
        note(who)(question);
        return sleep(who, { action: 'accept', content: { word: markOf(who) } });
      };
      const client = new Client(INFO, { revisions: [clientEras[who]], elicitForm, onLog: note(who), onError() {} });
      return connectInMemory(front.server, client, { caller });
    }),
  );
  const act = ({ who, action, delay, givesUpAfter }) => {
    const client = clients[who]!;
    if (action === 'list') return [client.listResources()];
    if (action === 'followLinks') {
      // The error for an unknown URI quotes it, and that much the caller knew.
      return links.map((uri) =>
        client.readResource({ uri }).then(
          ({ contents }: any) => contents[0].text,
          () => '',
        ),
      );
    }
    const options = {
      onProgress: note(who),
      signal: givesUpAfter === null ? undefined : AbortSignal.timeout(givesUpAfter),
    };
    return [client.callTool({ name: front.prefix + action, arguments: { mark: markOf(who), delay } }, options)];
  };
  try {
    const running: Promise<unknown>[] = [];
    for (const each of steps) {
      running.push(...act(each).map((outcome) => outcome.then(note(each.who), note(each.who))));
      await sleep(each.pause);
    }
    await Promise.all(running);
    for (const [who, client] of clients.entries()) {
      const params = { name: `${front.prefix}recall`, arguments: { mark: markOf(who), delay: 10 } };
      await until(() => client.callTool(params).then(note(who)));
    }
    return got;
  } finally {
    await Promise.all(clients.map((client) => client.close()));
    await front.close();
  }
}

const marksIn = (text: string) => CALLERS.map((_, index) => index).filter((index) => text.includes(markOf(index)));
const SETTINGS = { seed: 20_260_728, numRuns: 25, endOnFailure: true };

it.each(['gateway', 'bridge'])("no caller of a %s gets another's mark", { timeout: 120_000 }, async (kind) => {
  const property = fc.asyncProperty(scenario, async (played) => {
    expect((await play(kind, undefined, played)).map(marksIn)).toEqual([[0], [1], [2], [3]]);
  });
  await fc.assert(property, SETTINGS);
});

it.each(['gateway', 'bridge'])('a %s keeps marks within a tenant that shares', { timeout: 120_000 }, async (kind) => {
  const property = fc.asyncProperty(scenario, async (played) => {
    const [ann, ...others] = (await play(kind, 'tenant', played)).map(marksIn);
    expect([ann!.filter((mark) => mark !== 1), ...others]).toEqual([[0], [0, 1], [2], [3]]);
  });
  await fc.assert(property, { ...SETTINGS, numRuns: 10 });
});
