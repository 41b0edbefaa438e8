// Each official example is put where it would occur, and must come out at the other end with its meaning.
import { readdirSync, readFileSync } from 'node:fs';
import { decode, encode, Server } from 'mcp-keel';
import { describe, expect, test } from 'vitest';
import {
  answersRound,
  carriesQuestion,
  carriesResult,
  clientOn,
  connected,
  declaredByClient,
  declaredByServer,
  info,
  listenTo,
  listsAsGiven,
  mirrorServer,
  REVISION,
  sampling,
  schema,
  sendTo,
  serverServes,
  terms,
} from './example-trials.ts';
import { specDir } from './spec-dir.ts';

const folder = `${specDir}/mcp/${REVISION}/examples`;
const methodOf = (name: string) => schema.definitions[name].properties.method.const;
const bare = (value, member) => (value.jsonrpc ? value[member] : value);
const requestOf = (name: string) =>
  methodOf(name.replace(/(Params|Result|ResultResponse)$/, (end) => (end === 'Params' ? '' : 'Request')));

/** How to try an example, by the name of its definition. The first that fits is taken. */
const TRIALS: [RegExp, (value: any, name: string) => Promise<unknown>][] = [
  [/^(CreateMessage|Elicit|ListRoots)Request$/, (question) => carriesQuestion(question)],
  [/^ElicitRequest\w+Params$/, (params) => carriesQuestion({ method: 'elicitation/create', params })],
  [/^CreateMessageRequestParams$/, (params) => sampling(params)],
  [/^CreateMessageResult$/, (answer) => sampling({}, answer)],
  [/^ModelPreferences$/, (modelPreferences) => sampling({ modelPreferences })],
  [/^SamplingMessage$/, (message) => sampling({ messages: [message] })],
  [/^Tool(Use|Result)Content$/, (content) => sampling({ messages: [{ role: 'user', content }] })],
  [/^ListRootsResult$/, (answer) => carriesQuestion({ method: 'roots/list' }, answer)],
  [/^Root$/, (root) => carriesQuestion({ method: 'roots/list' }, { roots: [root] })],
  [
    /^ElicitResult$/,
    (answer) =>
      carriesQuestion(
        {
          method: 'elicitation/create',
          params: { message: 'Fill in', requestedSchema: { type: 'object', properties: {} } },
        },
        answer,
      ),
  ],
  [
    /Schema$/,
    async (field) => {
      const server = new Server(info);
      server.tool({ name: 'ask' }, (_, call) => {
        const answer = call.elicit('q', {
          message: 'Fill in',
          requestedSchema: { type: 'object', properties: { field } },
        });
        return answer ? { structuredContent: answer.content } : call.needInput();
      });
      const client = await connected(server, { elicitForm: () => ({ action: 'accept' }) });
      expect((await client.callTool({ name: 'ask' })).structuredContent).toEqual({ field: field.default });
    },
  ],
  [/^InputRequiredResult$/, answersRound],
  [/^InputRequests$/, (inputRequests) => answersRound({ resultType: 'input_required', inputRequests })],
  [
    /^InputResponses$/,
    async (inputResponses) => {
      const server = new Server(info);
      server.tool({ name: 'ask' }, (_, call) => ({
        structuredContent: {
          github_login: call.elicit('github_login', { message: 'Who?', requestedSchema: { type: 'object' } }),
          capital_of_france: call.sample('capital_of_france', { messages: [], maxTokens: 1 }),
        },
      }));
      const [{ result }] = await sendTo(server, {
        id: 1,
        method: 'tools/call',
        params: { name: 'ask', inputResponses, _meta: terms },
      });
      expect(result.structuredContent).toEqual(inputResponses);
    },
  ],
  [
    /^PaginatedRequestParams$/,
    async (params) => {
      // The cursor is another server's.
      const [{ error }] = await sendTo(mirrorServer(), { id: 1, method: 'tools/list', params });
      expect(error).toMatchObject({ code: -32602, message: expect.stringContaining(params.cursor) });
    },
  ],
  [/Request$/, (request) => serverServes(request.method, request)],
  [/RequestParams$/, (params, name) => serverServes(requestOf(name), { params })],
  [/^DiscoverResult/, (value) => declaredByServer(bare(value, 'result'))],
  [/^ServerCapabilities$/, (capabilities) => declaredByServer({ supportedVersions: [REVISION], capabilities })],
  [/^ClientCapabilities$/, declaredByClient],
  [
    /^SubscriptionsAcknowledged/,
    async ({ params }) => expect((await listenTo([], params)).subscription.accepted).toEqual(params.notifications),
  ],
  [
    /^SubscriptionsListenResult/,
    async (value) => {
      const { subscription } = await listenTo([{ result: bare(value, 'result') }]);
      expect(await subscription.closed).toMatchObject({ kind: 'connection' });
    },
  ],
  [
    /(ListChanged|Updated)Notification/,
    async (value, name) => {
      const [method, params] = [methodOf(name.replace('Params', '')), bare(value, 'params')];
      expect((await listenTo([{ method, params }])).changes).toEqual([
        { method, params: { ...params, _meta: expect.anything() } },
      ]);
    },
  ],
  [
    /^CancelledNotification/,
    async (value) => {
      const params = bare(value, 'params');
      const server = new Server(info);
      let signal;
      server.tool({ name: 'wait' }, (_, call) => {
        signal = call.signal;
        return new Promise(() => {});
      });
      const request = { id: params.requestId, method: 'tools/call', params: { name: 'wait', _meta: terms } };
      expect(await sendTo(server, request, { method: 'notifications/cancelled', params })).toEqual([]);
      expect(signal.reason).toMatchObject({ kind: 'cancelled', data: params.reason });
    },
  ],
  [
    /^(Progress|LoggingMessage)Notification/,
    async (value, name) => {
      const { progressToken, ...told } = bare(value, 'params');
      const heard: unknown[] = [];
      const hear = (params) => void heard.push(params);
      const method = methodOf(name.replace('Params', ''));
      const respond = ({ params: { _meta } }) => [
        { method, params: { ...told, progressToken: progressToken && _meta.progressToken } },
        { result: { content: [] } },
      ];
      await (await clientOn(respond, { onLog: hear })).callTool({ name: 'a' }, { onProgress: hear });
      expect(heard).toMatchObject([told]);
    },
  ],
  [
    /Error$/,
    async (value) => {
      const error = bare(value, 'error');
      const client = await clientOn(() => [{ error }]);
      await expect(client.callTool({ name: 'a' })).rejects.toMatchObject({
        ...error,
        kind: 'protocol',
        outcome: 'answered',
      });
    },
  ],
  [/Result(Response)?$/, (value, name) => carriesResult(requestOf(name), bare(value, 'result'))],
  [/ResourceContents$/, (contents) => carriesResult('resources/read', { contents: [contents] })],
  [
    /Content$|^EmbeddedResource$|^ResourceLink$/,
    async (block) => {
      const server = new Server(info);
      server.tool({ name: 'a' }, () => ({ content: [block] }));
      expect((await (await connected(server)).callTool({ name: 'a' })).content).toEqual([block]);
    },
  ],
  [/^Tool$/, (tool) => listsAsGiven('tool', 'tools', tool)],
  [/^Resource$/, (resource) => listsAsGiven('resource', 'resources', resource)],
];

describe.each(readdirSync(folder))('%s', (name) => {
  test.each(readdirSync(`${folder}/${name}`))('%s', async (file) => {
    const text = readFileSync(`${folder}/${name}/${file}`, 'utf8');
    const value = JSON.parse(text);
    if (value.jsonrpc) expect(JSON.parse(encode(decode(text) as never))).toEqual(value);
    const [, trial] = TRIALS.find(([pattern]) => pattern.test(name)) ?? expect.unreachable(`No trial for ${name}`);
    await trial(value, name);
  });
});
