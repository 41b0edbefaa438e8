import { rawHttp } from 'mcp-keel/node';
import { expect, test } from 'vitest';
import { listen } from '../../support/auth/servers.ts';

const info = { name: 'app', version: '1' };
const post = (more = {}) => ({
  method: 'POST',
  headers: {},
  body: 'hi',
  signal: new AbortController().signal,
  ...more,
});

test('signs in when challenged, sends the body again, and leaves the response unread', async () => {
  const url = await listen(() => (request, response) => {
    if (request.headers.authorization === 'Bearer new') request.pipe(response.writeHead(200, { 'x-own': 'kept' }));
    else response.writeHead(401, { 'www-authenticate': 'Bearer' }).end('who are you?');
  });
  const backgrounds: boolean[] = [];
  const auth = {
    headers: () => ({ authorization: backgrounds.length > 0 ? 'Bearer new' : 'Bearer old' }),
    challenged: async ({ background }) => void backgrounds.push(background),
  };
  const http = await rawHttp({ url, auth }, info);
  const response = await http.send(post());
  expect([response.headers.get('x-own'), await response.text(), backgrounds]).toEqual(['kept', 'hi', [false]]);

  const refused = await http.send(post({ headers: { authorization: 'Bearer mine' } }));
  expect([refused.status, await refused.text(), backgrounds]).toEqual([401, 'who are you?', [false]]);
});

test('aborting ends a request, and the stream of a response', async () => {
  const url = await listen(() => (request, response) => {
    if (request.method === 'GET') response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  });
  const http = await rawHttp({ url }, info);
  const stop = new AbortController();
  const unanswered = http.send(post({ signal: stop.signal })).catch((error) => error);
  const stream = await http.send({ method: 'GET', headers: {}, signal: stop.signal });
  const reading = stream.text().catch((error) => error);
  stop.abort(new Error('enough'));
  expect([(await unanswered).message, (await reading).message]).toEqual(['enough', 'enough']);
});

test.each([
  ['DEPTH_ZERO_SELF_SIGNED_CERT', 'not-sent'],
  ['ECONNRESET', 'unknown'],
])('after %s the outcome is %s', async (code, outcome) => {
  const fetch = () => Promise.reject(new TypeError('fetch failed', { cause: { code } }));
  const http = await rawHttp({ url: 'https://server.test/mcp', fetch }, info);
  await expect(http.send(post())).rejects.toMatchObject({ kind: 'connection', outcome });
});
