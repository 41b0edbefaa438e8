import { expect, it } from 'vitest';
import { accept, CLIENT_INFO, failure, MODERN, newServer, SERVER_INFO, say } from '../../../support/harness.ts';
import type { Setting } from './setting.ts';

export function negotiation({ connect, since, revision }: Setting) {
  it('shows client and handler the same matrix', async () => {
    const server = newServer({ instructions: 'Be brief' });
    server.tool({ name: 'matrix' }, (_, call) => JSON.stringify(call.negotiation));
    const client = await connect(server, { elicitForm: () => accept({}) });
    const expected = {
      initialize: !since(MODERN),
      ping: !since(MODERN),
      'server/discover': since(MODERN),
      'subscriptions/listen': since(MODERN),
      'tools/list': true,
      'tools/call': true,
      'notifications/tools/list_changed': true,
      'prompts/get': false,
      'resources/read': false,
      'resources/subscribe': false,
      'logging/setLevel': false,
      'completion/complete': revision === '2024-11-05',
      'roots/list': false,
      'sampling/createMessage': false,
      'elicitation/create': since('2025-06-18'),
    };
    for (const matrix of [client.negotiation, JSON.parse(await say(client, 'matrix'))]) {
      expect(matrix).toMatchObject({ revision, server: { info: SERVER_INFO } });
      expect(matrix.server.capabilities).toEqual({ tools: { listChanged: true } });
      for (const [method, available] of Object.entries(expected)) {
        expect(matrix.methods[method], method).toMatchObject(
          available ? { available } : { reason: expect.any(String) },
        );
      }
      expect(matrix.methods['prompts/get']).toMatchObject({ available: false, capability: 'prompts' });
    }
    expect(client.negotiation.client.info).toEqual(CLIENT_INFO);
    expect(client.instructions).toBe('Be brief');
    await client.ping();
  });

  it('is found by a client that speaks them all', async () => {
    const server = newServer({ revisions: [revision] });
    server.tool({ name: 'revision' }, (_, call) => call.negotiation.revision);
    const client = await connect(server, { revisions: undefined });
    expect([client.negotiation.revision, await say(client, 'revision')]).toEqual([revision, revision]);
  });

  it('refuses what is outside the matrix, and sends nothing', async () => {
    const traffic: string[] = [];
    const trace = ({ method }: any) => void (method.endsWith('initialized') || traffic.push(method));
    const client = await connect(newServer({ trace }), { trace });
    traffic.length = 0;
    const attempts = {
      tools: () => client.listTools(),
      prompts: () => client.getPrompt({ name: 'a' }),
      resources: () => client.readResource({ uri: 'a://b' }),
      logging: () => client.setLogLevel('info'),
      'tools.listChanged': () => client.listen({ toolsListChanged: true }, () => {}),
      'resources.subscribe': () => client.listen({ resourceSubscriptions: ['a://b'] }, () => {}),
    };
    const refusal = {
      kind: 'not-negotiated',
      outcome: 'not-sent',
      revision,
      message: expect.stringContaining('not negotiated'),
    };
    for (const [capability, attempt] of Object.entries(attempts)) {
      expect(await failure(attempt())).toMatchObject({ ...refusal, capability });
    }
    for (const method of [since(MODERN) ? 'ping' : 'server/discover', 'sampling/createMessage']) {
      expect(await failure(client.request(method))).toMatchObject({ ...refusal, method });
    }
    await client.ping();
    expect(new Set(traffic)).toEqual(new Set([since(MODERN) ? 'server/discover' : 'ping']));
  });
}
