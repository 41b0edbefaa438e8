// Ways to put an official example to our server and our client.
import { Client, type ClientOptions, Server } from 'mcp-keel';
import { testClient } from 'mcp-keel/testing';
import { expect, onTestFinished } from 'vitest';
import { official } from './official-schema.ts';

export const REVISION = '2026-07-28';
const PREFIX = 'io.modelcontextprotocol/';
export const schema = official[REVISION];
export const info = { name: 'example', version: '1.0.0' };
export const terms = { [`${PREFIX}protocolVersion`]: REVISION, [`${PREFIX}clientCapabilities`]: {} };
const settled = () => new Promise((resolve) => setTimeout(resolve));

const ALL = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};
const ANSWERS = {
  'elicitation/create': { action: 'decline' },
  'sampling/createMessage': { role: 'assistant', model: 'm', content: { type: 'text', text: 'Words' } },
  'roots/list': { roots: [] },
};

/** Our client, on a server that says what `respond` returns for each request: a response, after any notifications. */
export async function clientOn(respond: (request) => object[], options: ClientOptions = {}, discovery?: object) {
  const client = new Client(info, { revisions: [REVISION], ...options });
  const result = discovery ?? { resultType: 'complete', supportedVersions: [REVISION], capabilities: ALL };
  const link = client.attach((text) => {
    const request = JSON.parse(text);
    if (request.id === undefined) return;
    for (const message of request.method === 'server/discover' ? [{ result }] : respond(request)) {
      const id = 'method' in message ? undefined : request.id;
      queueMicrotask(() => link.receive(JSON.stringify({ jsonrpc: '2.0', ...message, id })));
    }
  });
  onTestFinished(() => link.abort());
  return client.connect();
}

/** Sends our server raw messages, and gives all that it writes. */
export async function sendTo(server: Server, ...messages: object[]) {
  const written: any[] = [];
  const link = server.attach((text) => written.push(JSON.parse(text)));
  for (const message of messages) link.receive(JSON.stringify({ jsonrpc: '2.0', ...message }));
  await settled();
  link.abort();
  return written;
}

export async function connected(server: Server, options = {}) {
  const client = await testClient(server, { revision: REVISION, ...options });
  onTestFinished(() => client.close());
  return client;
}

/** A server with the things that the example requests name. Each handler tells what it was given. */
export function mirrorServer() {
  const server = new Server(info);
  const mirror = (given) => JSON.stringify(given);
  for (const name of ['get_weather', 'build_simulation']) server.tool({ name }, mirror);
  const complete = (value, others) => [value, ...Object.values<string>(others)];
  server.prompt({ name: 'code_review' }, mirror, { complete: { language: complete, framework: complete } });
  for (const name of ['src/main.rs', 'config.json']) server.resource({ uri: `file:///project/${name}`, name }, mirror);
  return server;
}

export async function serverServes(method: string, { id = 1, params }) {
  const [{ result, ...message }] = await sendTo(mirrorServer(), { id, method, params });
  if (method === 'subscriptions/listen') {
    expect(message.params).toEqual({ notifications: params.notifications, _meta: { [`${PREFIX}subscriptionId`]: id } });
    return;
  }
  expect(message).toEqual({ jsonrpc: '2.0', id });
  expect(schema.faults(schema.resultOf(method), result)).toEqual([]);
  const mirrored = (result.content?.[0] ?? result.messages?.[0].content ?? result.contents?.[0])?.text;
  if (params.name || params.uri) expect(JSON.parse(mirrored)).toEqual(params.arguments ?? params.uri);
  if (params.argument) {
    expect(result.completion.values).toEqual([
      params.argument.value,
      ...Object.values(params.context?.arguments ?? {}),
    ]);
  }
}

const HELPERS = {
  'tools/call': (client) => client.callTool({ name: 'a' }),
  'tools/list': (client) => client.listTools({}, { pages: 'one' }),
  'prompts/get': (client) => client.getPrompt({ name: 'a' }),
  'prompts/list': (client) => client.listPrompts({}, { pages: 'one' }),
  'resources/read': (client) => client.readResource({ uri: 'a:b' }),
  'resources/list': (client) => client.listResources({}, { pages: 'one' }),
  'resources/templates/list': (client) => client.listResourceTemplates({}, { pages: 'one' }),
  'completion/complete': (client) =>
    client.complete({ ref: { type: 'ref/prompt', name: 'a' }, argument: { name: 'a', value: '' } }),
};

/** Our client takes the result whole, and our server writes it whole when a handler returns it. */
export async function carriesResult(method: string, result) {
  expect(await HELPERS[method](await clientOn(() => [{ result }]))).toEqual(result);
  const server = new Server(info);
  server.handle(method, () => result);
  expect(await HELPERS[method](await connected(server))).toMatchObject(result);
}

/** Our server's handler asks, our client's callbacks get the question and give the answer, and the handler gets that. */
export async function carriesQuestion({ method, params }: any, answer = ANSWERS[method]) {
  const server = new Server(info);
  server.tool({ name: 'ask' }, (_, call) => {
    const given = call.ask('q', { method, params });
    return given ? { structuredContent: given } : call.needInput();
  });
  const asked: unknown[] = [];
  const callback = (question) => asked.push(question) && answer;
  const callbacks = {
    elicitForm: callback,
    elicitUrl: callback,
    sampleWithTools: callback,
    listRoots: () => answer.roots,
  };
  const { structuredContent } = await (await connected(server, callbacks)).callTool({ name: 'ask' });
  expect(structuredContent).toMatchObject(answer);
  expect(asked).toEqual(method === 'roots/list' ? [] : [params]);
}

export const sampling = (params, answer?) => {
  const usual = { messages: [], maxTokens: 1, tools: [{ name: 'a', inputSchema: { type: 'object' } }] };
  return carriesQuestion({ method: 'sampling/createMessage', params: { ...usual, ...params } }, answer);
};

/** Our client answers each question under its key, and hands the state back. */
export async function answersRound(result) {
  const requests: any[] = [];
  const client = await clientOn((request) => [{ result: requests.push(request) === 1 ? result : { content: [] } }], {
    elicitForm: () => ANSWERS['elicitation/create'],
    sample: () => ANSWERS['sampling/createMessage'],
  });
  await client.callTool({ name: 'a' });
  const { inputResponses = {}, requestState } = requests[1].params;
  const questions = Object.entries<any>(result.inputRequests ?? {});
  expect(inputResponses).toEqual(Object.fromEntries(questions.map(([key, { method }]) => [key, ANSWERS[method]])));
  expect(requestState).toBe(result.requestState);
}

/** Our client listens. The server acknowledges, and then says these, under the id that the client chose. */
export async function listenTo(messages: object[], acknowledged = { notifications: {} }) {
  const changes: any[] = [];
  const acknowledgement = { method: 'notifications/subscriptions/acknowledged', params: acknowledged };
  const underId = (id, { method, params, result }: any) => {
    const _meta = { [`${PREFIX}subscriptionId`]: id };
    return method ? { method, params: { ...params, _meta } } : { result: { ...result, _meta } };
  };
  // Without timers, a subscription that ends is not opened again.
  const options = { runtime: { setTimeout: undefined } };
  const client = await clientOn(({ id }) => [acknowledgement, ...messages].map((each) => underId(id, each)), options);
  const subscription = await client.listen({ toolsListChanged: true }, (change) => changes.push(change));
  await settled();
  return { subscription, changes };
}

export async function declaredByServer(discovery) {
  const { negotiation, instructions } = await clientOn(() => [], {}, discovery);
  const { capabilities } = discovery;
  expect(negotiation.server).toEqual({ capabilities, info: discovery._meta?.[`${PREFIX}serverInfo`] });
  expect(instructions).toBe(discovery.instructions);
  const gates = {
    tools: 'tools/call',
    prompts: 'prompts/get',
    resources: 'resources/read',
    completions: 'completion/complete',
  };
  for (const [name, method] of Object.entries(gates))
    expect(negotiation.methods[method].available).toBe(name in capabilities);
}

export async function declaredByClient(capabilities) {
  const server = new Server(info);
  server.tool({ name: 'terms' }, (_, { negotiation }) => ({ structuredContent: { ...negotiation } }));
  const _meta = { ...terms, [`${PREFIX}clientCapabilities`]: capabilities };
  const [{ result }] = await sendTo(server, { id: 1, method: 'tools/call', params: { name: 'terms', _meta } });
  const { client, methods } = result.structuredContent;
  expect(client.capabilities).toEqual(capabilities);
  const gates = { roots: 'roots/list', sampling: 'sampling/createMessage', elicitation: 'elicitation/create' };
  for (const [name, method] of Object.entries(gates)) expect(methods[method].available).toBe(name in capabilities);
}

/** What is registered with our server is listed as it was given. */
export async function listsAsGiven(add: string, list: string, definition) {
  const server = new Server(info);
  server[add](definition, () => '');
  expect((await HELPERS[`${list}/list`](await connected(server)))[list]).toEqual([definition]);
}
