// A far end for clients: it repeats the bytes of the floor's first answer to each call. The floor itself takes longer to
// write a page than a good client takes to read it, and would set the pace.
import { fromBytes, toBytes } from '../drivers/wire.js';
import { build, serveLines } from './floor.js';
import { listenRaw } from './listen.js';

function replaying(setup) {
  const answer = build(setup);
  /** By tool and by its one argument: all of an answer that follows the id. */
  const tails = Object.fromEntries(setup.tools.map((name) => [name, new Map()]));
  return (bytes, send) => {
    const text = fromBytes(bytes);
    const { id, method, params } = JSON.parse(text);
    if (method !== 'tools/call') return answer(text, (reply) => send(toBytes(reply)));
    const head = `{"jsonrpc":"2.0","id":${JSON.stringify(id)}`;
    const known = tails[params.name];
    const [key] = Object.values(params.arguments);
    if (!known.has(key)) answer(text, (reply) => known.set(key, toBytes(reply.slice(head.length))));
    send(head + known.get(key));
    return true;
  };
}

export const stdio = (setup) => serveLines(replaying(setup), 'latin1');

export const rawHttp = (setup) => listenRaw(replaying(setup));
