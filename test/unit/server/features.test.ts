// A server made of only some features.
import { attach, BaseServer, type Feature } from 'mcp-keel';
import { prompts, subscriptions, tools } from 'mcp-keel/features';
import { describe, expect, it } from 'vitest';
import { ERAS, failure, NAME_FORM, newClient, onError, SERVER_INFO, say, takeReports } from '../../support/harness.ts';

describe.each(ERAS)('in %s', (revision) => {
  async function connected(server: BaseServer) {
    const client = newClient({ revisions: [revision], capabilities: { elicitation: {} } });
    const link = attach(server, (text) => clientLink.receive(text));
    const clientLink = client.attach((text) => link.receive(text));
    return client.connect();
  }

  it('a base with tools declares and serves those alone', async () => {
    const server = new BaseServer(SERVER_INFO, { onError });
    server.install(tools).tool({ name: 'now' }, () => 'noon');
    const client = await connected(server);
    expect(client.negotiation.server.capabilities).toEqual({ tools: {} });
    expect(await say(client, 'now')).toBe('noon');
    expect(await failure(client.listPrompts())).toMatchObject({ kind: 'not-negotiated' });
  });

  it('features work together in any order', async () => {
    const server = new BaseServer(SERVER_INFO, { onError });
    server.install(prompts).prompt({ name: 'hello' }, () => 'Hello');
    server.install(subscriptions);
    server.install(tools).tool({ name: 'now' }, () => 'noon');
    const { capabilities } = (await connected(server)).negotiation.server;
    expect(capabilities).toEqual({ prompts: { listChanged: true }, tools: { listChanged: true } });
  });

  it('a handler that needs a missing feature is told its name', async () => {
    const server = new BaseServer(SERVER_INFO, { onError });
    server.install(tools).tool({ name: 'ask' }, (_, call) => `${call.elicit('who', NAME_FORM)}`);
    await say(await connected(server), 'ask');
    expect(takeReports()[0].error.message).toContain('`questions`');
  });
});

it('a feature is installed once', () => {
  let installs = 0;
  const counter: Feature<{ installs: number }> = () => ({ installs: ++installs });
  const server = new BaseServer(SERVER_INFO);
  expect(server.install(counter)).toBe(server.install(counter));
  expect(installs).toBe(1);
});

it("a handler's call shows none of the engine's state", async () => {
  const server = new BaseServer(SERVER_INFO);
  let own: string[] = [];
  server.handle('acme/look', (_, call) => {
    own = Object.keys(call);
  });
  const client = newClient();
  const link = attach(server, (text) => clientLink.receive(text));
  const clientLink = client.attach((text) => link.receive(text));
  await (await client.connect()).request('acme/look', {});
  expect(own.filter((key) => !['id', 'method', 'params'].includes(key))).toEqual([]);
});
