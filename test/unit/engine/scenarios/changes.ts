import { expect, it } from 'vitest';
import { namesOf, newServer, until } from '../../../support/harness.ts';
import type { Setting } from './setting.ts';

const listChanged = (list: string) => `notifications/${list}/list_changed`;

function stockedServer() {
  const server = newServer();
  server.tool({ name: 'a' }, () => 'a');
  server.prompt({ name: 'a' }, () => 'a');
  server.resourceTemplate({ uriTemplate: 'note://{id}', name: 'note' }, () => 'a');
  return server;
}

/** Subscribes, and gives the URI or else the method of each change. */
async function watch(client: any, filter: object) {
  const heard: string[] = [];
  const subscription = await client.listen(filter, ({ method, params }: any) => heard.push(params.uri ?? method));
  await client.ping();
  return { heard, subscription };
}

export function changes({ connect }: Setting) {
  it('announces what is added and removed, to those who asked', async () => {
    const server = stockedServer();
    const client = await connect(server);
    const { heard } = await watch(client, { toolsListChanged: true, resourcesListChanged: true });

    server.prompt({ name: 'b' }, () => 'b');
    const added = server.tool({ name: 'b' }, () => 'b');
    await until(() => expect(heard).toEqual([listChanged('tools')]));
    expect(namesOf((await client.listTools()).tools)).toEqual(['a', 'b']);

    added.remove();
    server.resource({ uri: 'a://b', name: 'b' }, () => 'b');
    await until(() => expect(heard).toEqual(['tools', 'tools', 'resources'].map(listChanged)));
    expect(namesOf((await client.listTools()).tools)).toEqual(['a']);
  });

  it('tells each subscription of its own resources, until it is closed', async () => {
    const server = stockedServer();
    const client = await connect(server);
    const first = await watch(client, { resourceSubscriptions: ['note://1', 'note://2', 'other://1'] });
    const second = await watch(client, { resourceSubscriptions: ['note://2', 'note://3'] });
    expect(first.subscription.accepted).toEqual({ resourceSubscriptions: ['note://1', 'note://2'] });
    const updateAll = () => {
      for (const id of ['1', '10', '2', '3']) server.resourceUpdated(`note://${id}`);
    };

    updateAll();
    await until(() => expect(first.heard).toEqual(['note://1', 'note://2']));
    await until(() => expect(second.heard).toEqual(['note://2', 'note://3']));

    await first.subscription.close();
    expect(await first.subscription.closed).toBeUndefined();
    updateAll();
    await until(() => expect(second.heard).toEqual(['note://2', 'note://3', 'note://2', 'note://3']));
    expect(first.heard).toHaveLength(2);
  });
}
