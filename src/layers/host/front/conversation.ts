// A request to a gateway or bridge as a party to a forwarded call, whichever era the request is of.
import { hasHandshake, isObject, onAbort } from '../../../extend.ts';
import {
  type ClientCapabilities,
  type JsonObject,
  type LogLevel,
  type LogMessage,
  McpError,
  type ServerCall,
} from '../../../index.ts';
import { LOG } from '../methods.ts';
import type { Backchannel, Party } from '../party.ts';
import { withStreamId } from './extensions.ts';

const META_LOG_LEVEL = 'io.modelcontextprotocol/logLevel';
const SESSION_HEADER = 'mcp-session-id';
const PATIENT = { timeout: Infinity, totalTimeout: Infinity };

/** The sender of a request as a party. Without a handshake, it answers questions only in {@link converse}. */
export function partyOf(call: ServerCall): Party {
  const { revision, client } = call.negotiation;
  const { meta } = call;
  const isOld = hasHandshake(revision);
  const isRequest = call.id !== undefined;
  return {
    caller: call.caller,
    checksScopes: call.checksScopes,
    parent: call,
    backchannel: isOld ? backchannelOf(call) : undefined,
    capabilities: client.capabilities,
    session: isOld && client.capabilities?.roots ? (call.header(SESSION_HEADER) ?? call.peer) : undefined,
    // A session's level is not known here, but `log` keeps to it.
    logLevel: isOld ? 'debug' : ((meta[META_LOG_LEVEL] ?? undefined) as LogLevel | undefined),
    onProgress:
      meta.progressToken == null
        ? undefined
        : ({ progressToken: _, progress, total, message, ...rest }) => call.progress(progress, total, message, rest),
    onNotification: isRequest ? (method, params) => tell(call, call, method, withStreamId(params, call)) : undefined,
    onQuestion:
      isOld && isRequest
        ? ({ method, params }, signal) => call.request(method, params, { ...PATIENT, signal })
        : undefined,
  };
}

function tell(call: ServerCall, to: Pick<ServerCall, 'log' | 'notify'>, method: string, params: JsonObject): void {
  if (call.negotiation.methods[method]?.available === false) return;
  const { level, data, logger, ...rest } = params as LogMessage;
  if (method === LOG) to.log(level, data, logger, rest);
  else to.notify(method, params);
}

/** Few calls need it, so the engine's own is made only when it is used. */
function backchannelOf(call: ServerCall): Backchannel {
  return {
    async ask({ method, params }, signal) {
      const { backchannel } = call;
      if (!backchannel) throw new McpError('connection', 'not-sent', 'The client has no stream open');
      return backchannel.request(method, params, { ...PATIENT, signal });
    },
    tell(method, params) {
      const { backchannel } = call;
      if (backchannel) tell(call, backchannel, method, params);
    },
  };
}

function canBeAsked({ elicitation, sampling, roots }: ClientCapabilities = {}): boolean {
  return isObject(elicitation ?? sampling ?? roots);
}

/**
 * Forwards a request of a method that may ask for input. A client without a handshake gets each question as a result,
 * while the engine keeps the forwarded call running, and leads the answer to it from whichever replica that reaches.
 */
export function converse(call: ServerCall, forward: (party: Party) => Promise<JsonObject>): Promise<JsonObject> {
  const party = partyOf(call);
  if (party.onQuestion || !canBeAsked(party.capabilities)) return forward(party);
  const open = new Set<Promise<JsonObject>>();
  party.onQuestion = (question, signal) => {
    const answer = unlessAborted(call.askNow(question), signal).finally(() => open.delete(answer));
    open.add(answer);
    return answer;
  };
  // On a pipe a question may travel with another call than the one that asks, and its answer must not be lost.
  return forward(party).finally(() => (open.size > 0 ? Promise.allSettled(open) : undefined));
}

function unlessAborted<Value>(work: Promise<Value>, signal: AbortSignal | undefined): Promise<Value> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason);
    work.then(resolve, reject).finally(onAbort(signal, () => reject(signal.reason)));
  });
}
