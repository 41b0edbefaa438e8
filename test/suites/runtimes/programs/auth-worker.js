// A worker whose requests share one guard and one authorizer for each query string, as a module's constants would be.
import { Server } from 'mcp-keel';
import { protect } from 'mcp-keel/auth';
import { clientCredentials, memoryStore } from 'mcp-keel/oauth';
import { connect, createFetchHandler } from 'mcp-keel/web';

const shared = new Map();

function setUp({ issuer, resource }) {
  const store = memoryStore();
  const authorizer = () => clientCredentials({ issuer, clientId: 'job', clientSecret: 'hush', store });
  const auth = protect({ resource, issuer });
  return {
    handle: createFetchHandler(new Server({ name: 'notes', version: '1' }), { auth }),
    authorizer,
    auth: authorizer(),
  };
}

async function answer(request) {
  const { pathname, search, searchParams } = new URL(request.url);
  if (!shared.has(search)) shared.set(search, setUp(Object.fromEntries(searchParams)));
  const { handle, authorizer, auth } = shared.get(search);
  if (pathname === '/mcp') return handle(request);
  const target = { url: searchParams.get('resource'), auth: pathname === '/one-authorizer' ? auth : authorizer() };
  const client = await connect(target, { name: 'app', version: '1' });
  return Response.json(await client.callTool({ name: 'whoami' }).finally(() => client.close()));
}

export default {
  fetch(request) {
    const leaveAt = request.headers.get('x-leave-at');
    // Like a timeout middleware, this ends the request while its work is under way: once that URL answers.
    const left = leaveAt && fetch(leaveAt).then(() => new Response(null, { status: 504 }));
    return left ? Promise.race([answer(request), left]) : answer(request);
  },
};
