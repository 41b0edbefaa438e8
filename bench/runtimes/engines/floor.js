import { INFO } from '../../servers/catalog.js';
import { TOOLS } from '../tools.js';

/** Parses, calls and serialises. It validates nothing. */
async function answer(text) {
  const { id, method, params } = JSON.parse(text);
  if (id === undefined) return undefined;
  const result = method === 'initialize' ? { serverInfo: INFO } : await TOOLS[params.name].handler(params.arguments);
  return JSON.stringify({ jsonrpc: '2.0', id, result });
}

export const attach = (send) => (text) => answer(text).then((reply) => reply && send(reply));

export const fetchHandler = () => async (request) => new Response(await answer(await request.text()));
