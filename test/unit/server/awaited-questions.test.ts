// Questions that a handler waits for in mid-call.
import { BaseServer } from 'mcp-keel';
import { questions, tools } from 'mcp-keel/features';
import { describe, expect, it } from 'vitest';
import {
  accept,
  deferred,
  ERAS,
  failure,
  MODERN,
  NAME_FORM,
  never,
  newServer,
  onError,
  pair,
  SERVER_INFO,
  sampled,
  sampling,
  say,
  takeReports,
  textOf,
  until,
} from '../../support/harness.ts';
import { open } from '../../support/http/clients.ts';
import { ADAPTERS, startSite } from '../../support/http/sites.ts';
import { virtualClock } from '../../support/virtual-clock.ts';

const callbacks = {
  elicitForm: () => accept({ name: 'Ada' }),
  sample: () => sampled('Paris'),
  listRoots: () => [{ uri: 'file:///trips' }],
};

/** Adds a tool that asks twice, one question after the other. */
function greeter(server) {
  const seen = { runs: 0, errors: [] as any[] };
  server.tool({ name: 'twice' }, async (_, call) => {
    seen.runs++;
    try {
      const first = await call.elicitNow(NAME_FORM);
      call.progress(1);
      const second = await call.elicitNow(NAME_FORM);
      return `${first.content?.name} ${second.content?.name}`;
    } catch (error) {
      seen.errors.push(error);
      throw error;
    }
  });
  return seen;
}

describe.each(ERAS)('in %s', (revision) => {
  it('a handler runs once, through several rounds, and its progress arrives', async () => {
    const server = newServer();
    const seen = greeter(server);
    const reports: number[] = [];
    const client = await pair(server, revision, callbacks);
    const atRest = server.heldBytes;
    expect(await say(client, 'twice', {}, { onProgress: ({ progress }) => reports.push(progress) })).toBe('Ada Ada');
    expect([seen.runs, reports]).toEqual([1, [1]]);
    await until(() => expect(server.heldBytes).toBe(atRest));
  });

  it('questions of all three kinds can be open together', async () => {
    const server = newServer();
    server.tool({ name: 'all' }, async (_, call) => {
      const [who, idea, { roots }] = await Promise.all([
        call.elicitNow(NAME_FORM),
        call.sampleNow(sampling()),
        call.listRootsNow(),
      ]);
      return `${who.content?.name} ${(idea.content as any).text} ${roots[0]?.uri}`;
    });
    expect(await say(await pair(server, revision, callbacks), 'all')).toBe('Ada Paris file:///trips');
  });

  it('a question that the client cannot take rejects, and the handler can do without', async () => {
    const server = newServer();
    server.tool({ name: 'try' }, (_, call) => call.elicitNow(NAME_FORM).then(String, (error) => error.kind));
    expect(await say(await pair(server, revision), 'try')).toBe('not-negotiated');
  });

  it('an answer that breaks its form fails the call', async () => {
    const server = newServer();
    greeter(server);
    const client = await pair(server, revision, { elicitForm: () => accept({ name: 5 }) });
    expect(await failure(say(client, 'twice'))).toMatchObject({ code: -32602 });
  });

  it.each(ADAPTERS)('it works on HTTP, with the %s adapter', async (adapter) => {
    const site = await startSite(adapter);
    const seen = greeter(site.server);
    const client = await open('undici', site, { revisions: [revision], ...callbacks });
    expect(await Promise.all([say(client, 'twice'), say(client, 'twice')])).toEqual(['Ada Ada', 'Ada Ada']);
    expect(seen.runs).toBe(2);
  });

  it('an endpoint that is closing still takes the answers', async () => {
    const site = await startSite('node');
    greeter(site.server);
    let closed: Promise<void> | undefined;
    const elicitForm = () => {
      closed ??= site.close();
      return accept({ name: 'Ada' });
    };
    expect(await say(await open('undici', site, { revisions: [revision], elicitForm }), 'twice')).toBe('Ada Ada');
    await closed;
  });

  it('a connection that ends lets the handler go', async () => {
    const server = newServer();
    const seen = greeter(server);
    const asked = deferred();
    const elicitForm = () => (asked.resolve() as any) ?? never();
    const client = await pair(server, revision, { elicitForm, limits: { shutdownGrace: 0 } });
    const call = failure(say(client, 'twice'));
    await asked.promise;
    await client.close();
    await call;
    await until(() => expect([seen.errors.length, server.heldBytes]).toEqual([1, 0]));
  });
});

describe('without a handshake', () => {
  async function waiting(options?: object) {
    const server = newServer(options);
    const seen = greeter(server);
    const as = async (id: string) => {
      const client = await pair(server, MODERN, { capabilities: { elicitation: {} } }, { caller: { id } });
      return (params?: object): Promise<any> =>
        client.request('tools/call', { name: 'twice', ...params }, { input: 'manual' });
    };
    const send = await as('alice');
    const answer = ({ requestState, inputRequests }, name: string) => ({
      requestState,
      inputResponses: { [Object.keys(inputRequests)[0]!]: accept({ name }) },
    });
    return { server, seen, as, send, answer, first: await send() };
  }

  it('the answer must come from the same caller, for the same request, and only once', async () => {
    const { as, send, answer, first } = await waiting();
    const refused = { code: -32602 };
    expect(await failure((await as('eve'))(answer(first, 'Eve')))).toMatchObject(refused);
    expect(await failure(send({ ...answer(first, 'Eve'), arguments: { more: 1 } }))).toMatchObject(refused);
    const second = await send(answer(first, 'Ada'));
    expect(await failure(send(answer(first, 'Eve')))).toMatchObject(refused);
    expect(textOf(await send(answer(second, 'Bo')))).toBe('Ada Bo');
  });

  it('calls that wait take no room from their own answers, or from other calls', async () => {
    const { send, answer, first } = await waiting({ limits: { maxRequests: 1 } });
    const others = [await send(), await send()];
    for (const asked of [first, ...others]) {
      expect(textOf(await send(answer(await send(answer(asked, 'Ada')), 'Bo')))).toBe('Ada Bo');
    }
  });

  it('a peer that abandons its calls uses up only its own share, and is not told that they did not run', async () => {
    const { as, send } = await waiting({ limits: { maxHeldBytes: 2_000_000, maxHeldBytesPerPeer: 200_000 } });
    const abandonAll = async () => {
      for (;;) await send();
    };
    expect(await failure(abandonAll())).toMatchObject({ code: -32603, message: expect.stringContaining('no room') });
    expect((await (await as('bo'))()).resultType).toBe('input_required');
  });

  it('an answer that no replica reports on is not said to have been lost', async () => {
    const clock = virtualClock();
    const { first, answer } = await waiting();
    const other = newServer({ runtime: clock.runtime });
    greeter(other);
    other.share({ bus: { publish() {}, subscribe: () => () => {} } });
    const client = await pair(other, MODERN, { capabilities: { elicitation: {} } });
    const outcome = failure(client.request('tools/call', { name: 'twice', ...answer(first, 'Ada') }));
    await clock.advance(5000);
    expect(await outcome).toMatchObject({ code: -32603, message: expect.stringContaining('may have got the answer') });
  });

  it('a request without the answer gets the question again', async () => {
    const { send, first, seen } = await waiting();
    expect((await send({ requestState: first.requestState })).inputRequests).toEqual(first.inputRequests);
    expect(seen.runs).toBe(1);
  });

  it('a call that nobody comes back to is charged until it expires', async () => {
    const clock = virtualClock();
    const { server, send, answer, first, seen } = await waiting({
      runtime: clock.runtime,
      limits: { stateLifetime: 1000 },
    });
    expect(server.heldBytes).toBeGreaterThan(0);
    await clock.advance(1001);
    expect([server.heldBytes, seen.errors[0].message]).toEqual([0, expect.stringContaining('stateLifetime')]);
    expect((await failure(send(answer(first, 'Ada')))).message).toContain('expired');
  });

  it('the answer finds the call from another replica, with its progress', async () => {
    const listeners: ((message: string) => void)[] = [];
    const replica = async () => {
      const server = newServer();
      let own: unknown;
      server.share({
        bus: {
          publish(message) {
            for (const listener of listeners) if (listener !== own) setImmediate(listener, message);
          },
          subscribe(listener) {
            own = listener;
            listeners.push(listener);
          },
        },
      });
      const seen = greeter(server);
      const client = await pair(server, MODERN, { capabilities: { elicitation: {} } });
      const send = (params?: object, options?: object): Promise<any> =>
        client.request('tools/call', { name: 'twice', ...params }, { input: 'manual', ...options });
      return { send, seen };
    };
    const [one, other] = [await replica(), await replica()];
    const next = ({ requestState, inputRequests }, name: string) => ({
      requestState,
      inputResponses: { [Object.keys(inputRequests)[0]!]: accept({ name }) },
    });
    const reports: number[] = [];
    const onProgress = ({ progress }) => reports.push(progress);
    const second = await other.send(next(await one.send({}, { onProgress }), 'Ada'), { onProgress });
    expect(textOf(await other.send(next(second, 'Bo')))).toBe('Ada Bo');
    expect([one.seen.runs, other.seen.runs, reports]).toEqual([1, 0, [1]]);
  });
});

it('a server without the feature names it', async () => {
  const server = new BaseServer(SERVER_INFO, { onError });
  server.install(questions);
  greeter(server.install(tools));
  await say(await pair(server as any, MODERN, callbacks), 'twice');
  expect(takeReports()[0].error.message).toContain('awaitedQuestions');
});
