// A peer that runs a call, and then answers it with any status and error at all.
import type { World } from './world.ts';

const STATUSES = [200, 400, 400, 400, 401, 403, 404, 404, 405, 409, 429, 500, 503];
const CODES = [-32000, -32600, -32601, -32602, -32603, -32020, -32022, -31001, 17];
const MESSAGES = ['No valid session ID', 'Not initialized', 'Unsupported protocol version', 'Busy, try again later'];

const LIE = 'made up';

export const isLie = (error?: { message: string; status?: number }) =>
  error?.message.includes(LIE) || error?.status === 401;

/** Replaces some whole answers to calls. It never makes HTTP's own promise that nothing ran, which has no id in it. */
export function withLies(world: World, body: string, response: Response): Response {
  const isAnswer = response.status === 200 && response.headers.get('content-type') === 'application/json';
  if (!world.hasLiar || !isAnswer || !body.includes('"tools/call"') || world.chance(0.5)) return response;
  const status = world.pick(STATUSES);
  const isNamed = [401, 429, 503].includes(status) || world.chance(0.5);
  const error = { code: world.pick(CODES), message: `${world.pick(MESSAGES)} (${LIE})` };
  const json = JSON.stringify({ jsonrpc: '2.0', id: isNamed ? JSON.parse(body).id : null, error });
  world.faults.add('lie');
  world.note('LIE', `${status} ${json}`);
  return new Response(isNamed || world.chance(0.7) ? json : error.message, { status, headers: { 'retry-after': '0' } });
}
