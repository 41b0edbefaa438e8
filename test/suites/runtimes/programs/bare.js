// For bare QuickJS. `engine` stands for `mcp-keel` or `mcp-keel/core`.
import * as keel from 'engine';
import { converse } from './conversation.js';
import { referenceServer } from './reference-server.js';
import { replayAll } from './replay-all.js';

const INFO = { name: 'bare', version: '1.0.0' };

export const globals = () => Object.getOwnPropertyNames(globalThis);

/** The core has no validator, so it borrows the host's, as it does randomness and a cipher. */
function borrowing(host) {
  const cipher = { seal: (...args) => host('seal', ...args), open: (...args) => host('open', ...args) };
  const compile = (schema) => (value) => host('check', schema, value) ?? undefined;
  return {
    validator: keel.validator ?? { compile },
    runtime: { cipher, randomBytes: (length) => Uint8Array.from(host('randomBytes', length)) },
  };
}

function attach(server, client) {
  const later = (link) => (text) => Promise.resolve().then(() => link().receive(text));
  const serverLink = server.attach(later(() => clientLink));
  const clientLink = client.attach(later(() => serverLink));
  return client.connect();
}

export const replay = (host) => replayAll(keel, borrowing(host));

export function talk(host) {
  const server = referenceServer(keel, borrowing(host));
  return converse((info, options) => attach(server, new keel.Client(info, options)));
}

/** What each feature says when nothing is injected but the parts that are named. */
export async function lacks(host, injected) {
  const { validator, runtime } = borrowing(host);
  const reported = [];
  const server = referenceServer(keel, {
    validator,
    runtime: Object.fromEntries(injected.map((part) => [part, runtime[part]])),
    onError: (error) => reported.push(error.message),
  });
  server.tool({ name: 'signal' }, (_, call) => `${call.signal.aborted}`);
  server.resource({ name: 'bytes', uri: 'note://bytes' }, () => new Uint8Array(3));
  const client = await attach(
    server,
    new keel.Client(INFO, { revisions: ['2026-07-28'], listRoots: () => [{ uri: 'file:///' }], sample() {} }),
  );
  const failure = async (attempt) => {
    const thrown = await attempt().then(
      () => undefined,
      (error) => error.message,
    );
    return reported.pop() ?? thrown;
  };
  return {
    timeout: await failure(() => client.callTool({ name: 'wait' }, { timeout: 1000 })),
    state: await failure(() => client.callTool({ name: 'in-turn' })),
    signal: await failure(() => client.callTool({ name: 'signal' })),
    bytes: await failure(() => client.readResource({ uri: 'note://bytes' })),
  };
}

/** Gives messages to a server whose one tool takes, and returns, lists within lists. */
export async function answer(host, texts) {
  const server = new keel.Server(INFO, { ...borrowing(host), onError() {} });
  const $defs = { list: { type: 'array', items: { $ref: '#/$defs/list' } } };
  const inputSchema = { type: 'object', properties: { list: { $ref: '#/$defs/list' } }, $defs };
  server.tool({ name: 'nest', inputSchema }, (args) => ({ content: [], structuredContent: args }));
  const answers = [];
  const link = server.attach((text) => answers.push(text));
  for (const text of texts) link.receive(text);
  await link.end();
  return answers;
}
