// What each peer's server offers, so that one test fits them all. `node SERVER http` prints its URL; otherwise it is stdio.
import { serve } from '@hono/node-server';

export const INFO = { name: 'peer', version: '1.0.0' };
export const WATCHED = 'note://watched';
export const QUESTION = 'Your name?';
export const NAME_FORM = { type: 'object', properties: { name: { type: 'string' } }, required: ['name'] };
export const isHttp = process.argv[2] === 'http';

export const said = (text) => ({ content: [{ type: 'text', text }] });
export const add = ({ a, b }) => ({ ...said(`${a + b}`), structuredContent: { sum: a + b } });
export const item = (uri, { id }) => ({ contents: [{ uri: `${uri}`, text: `Item ${id}` }] });
export const review = ({ code }) => ({
  messages: [{ role: 'user', content: { type: 'text', text: `Review ${code}` } }],
});
export const completeId = (value) => ['10', '11', '20'].filter((id) => id.startsWith(value));

export function listen(fetch) {
  serve({ fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => console.log(`http://127.0.0.1:${port}/mcp`));
}
