// For workerd. The server is made while the module is evaluated, when timers and randomness are forbidden.
import * as keel from 'mcp-keel';
import { connect, createFetchHandler } from 'mcp-keel/web';
import { converse } from './conversation.js';
import { referenceServer } from './reference-server.js';
import { replayAll } from './replay-all.js';

const handler = createFetchHandler(referenceServer(keel));

const impatient = new keel.Server(
  { name: 'impatient', version: '1.0.0' },
  { limits: { handlerTimeout: 400 }, onError() {} },
);
impatient.tool({ name: 'sleep' }, ({ ms }) => new Promise((resolve) => setTimeout(resolve, ms, 'Slept')));
let aborts = 0;
impatient.tool({ name: 'hang' }, (_, call) => {
  call.signal.addEventListener('abort', () => aborts++);
  call.progress(1);
  return new Promise(() => {});
});
impatient.tool({ name: 'aborts' }, () => `${aborts}`);
const impatientHandler = createFetchHandler(impatient);

/** All requests to one Durable Object share its timers and streams. */
export class McpObject {
  fetch = createFetchHandler(referenceServer(keel));
}

const routes = {
  '/mcp': handler,
  '/impatient': impatientHandler,
  '/object': (request, env) => env.OBJECTS.get(env.OBJECTS.idFromName('one')).fetch(request),
  '/globals': () => Response.json([typeof process, typeof Buffer]),
  '/replay': async () => Response.json(await replayAll(keel, { validator: keel.validator })),
  async '/connect'(request) {
    const target = await request.json();
    return Response.json(await converse((info, options) => connect(target, info, options)));
  },
};

export default { fetch: (request, env) => routes[new URL(request.url).pathname](request, env) };
