// The floor: parse, call, serialise, write. It checks nothing, and keeps no track of calls or sessions.
import { splitLines } from '../harness/lines.js';
import { INFO, jsonSchemas, plainHandlers, toolsOf } from './catalog.js';

const MODERN = { resultType: 'complete', _meta: { 'io.modelcontextprotocol/serverInfo': INFO } };
const CACHEABLE = { ...MODERN, ttlMs: 0, cacheScope: 'private' };
const capabilities = { tools: {} };

/** Returns `answer(text, send)`, which gives false for a notification. */
export function build(setup) {
  const catalog = toolsOf(setup);
  const handlers = new Map(catalog.map(({ name, kind }) => [name, plainHandlers[kind]]));
  const tools = catalog.map(({ name, description, input, output }) => ({
    name,
    description,
    inputSchema: jsonSchemas[input],
    outputSchema: jsonSchemas[output],
  }));
  const list = JSON.stringify({ tools });
  const modernList = JSON.stringify({ tools, ...CACHEABLE });

  function reply(send, id, result, modern) {
    if (modern) {
      result.resultType = MODERN.resultType;
      result._meta = MODERN._meta;
    }
    send(JSON.stringify({ jsonrpc: '2.0', id, result }));
  }

  return (text, send) => {
    const { id, method, params } = JSON.parse(text);
    if (id === undefined) return false;
    const modern = params?._meta?.['io.modelcontextprotocol/protocolVersion'];
    const handler = method === 'tools/call' && handlers.get(params.name);
    if (handler) {
      const result = handler(params.arguments);
      if (result.then) result.then((value) => reply(send, id, value, modern));
      else reply(send, id, result, modern);
    } else if (method === 'tools/list') {
      send(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${modern ? modernList : list}}`);
    } else if (method === 'initialize') {
      reply(send, id, { protocolVersion: params.protocolVersion, capabilities, serverInfo: INFO });
    } else if (method === 'server/discover') {
      reply(send, id, { supportedVersions: [modern], capabilities, ...CACHEABLE });
    } else {
      send(JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32602, message: `Unknown: ${params?.name}` } }));
    }
    return true;
  };
}

export function attach(setup, send) {
  const answer = build(setup);
  return (text) => answer(text, send);
}

/** Answers lines on stdio. The answers to one chunk of input leave in one write. */
export function serveLines(answer, encoding) {
  let output = '';
  const flush = () => {
    process.stdout.write(output, encoding);
    output = '';
  };
  const send = (text) => {
    if (!output) process.nextTick(flush);
    output += text + '\n';
  };
  process.stdin.setEncoding(encoding).on(
    'data',
    splitLines((line) => answer(line, send)),
  );
}

export const stdio = (setup) => serveLines(build(setup), 'utf8');

export async function http(setup) {
  const { listenNode } = await import('./listen.js');
  const answer = build(setup);
  return listenNode((request, response) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const body = (chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)).toString();
      const send = (text) =>
        response
          .writeHead(200, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) })
          .end(text);
      if (!answer(body, send)) response.writeHead(202).end();
    });
  });
}

export async function fetch(setup) {
  const { listenFetch } = await import('./listen.js');
  const answer = build(setup);
  return listenFetch(async (request) => {
    const body = await request.text();
    return new Promise((resolve) => {
      const send = (text) => resolve(new Response(text, { headers: { 'content-type': 'application/json' } }));
      if (!answer(body, send)) resolve(new Response(null, { status: 202 }));
    });
  });
}

/** The far end for HTTP clients. It skips node:http, which costs more than a good client and would set the pace. */
export async function rawHttp(setup) {
  const { listenRaw } = await import('./listen.js');
  const { fromBytes, toBytes } = await import('../drivers/wire.js');
  const answer = build(setup);
  return listenRaw((bytes, send) => answer(fromBytes(bytes), (text) => send(toBytes(text))));
}
