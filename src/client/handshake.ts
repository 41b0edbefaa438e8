// Finds out which era a server belongs to, and settles the terms with it.

import { noop } from '../engine/maybe.ts';
import type { Outgoing } from '../engine/outgoing.ts';
import { INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST } from '../jsonrpc/errors.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import { HEADER_MISMATCH, isMcpError, McpError, MISSING_CAPABILITY, UNSUPPORTED_REVISION } from '../protocol/errors.ts';
import type { Terms } from '../protocol/gate.ts';
import { META_SERVER_INFO, metaOf } from '../protocol/meta.ts';
import { DISCOVER, INITIALIZE, INITIALIZED } from '../protocol/methods.ts';
import { findRevision, type Revision } from '../protocol/revisions.ts';
import { shapeCapabilities, shapeImplementation } from '../protocol/shape.ts';
import type { ClientCapabilities, Implementation } from '../protocol/types/index.ts';
import type { Connection } from './connection.ts';

/** What a client brings to the terms. */
export interface Proposal {
  readonly info: Implementation;
  readonly capabilities: ClientCapabilities;
  readonly revisions: readonly Revision[];
}

/** The terms before the server has said anything. */
export function proposedTerms({ info, capabilities }: Proposal, revision: Revision): Terms {
  return {
    revision,
    clientCapabilities: shapeCapabilities(capabilities, revision),
    clientInfo: shapeImplementation(info, revision),
    serverCapabilities: {},
    serverInfo: undefined,
  };
}

function settle(connection: Connection, terms: Terms, result: JsonObject, serverInfo: unknown): void {
  const { capabilities, instructions } = result;
  connection.setTerms({
    ...terms,
    serverCapabilities: isObject(capabilities) ? capabilities : {},
    serverInfo: isObject(serverInfo) ? (serverInfo as Implementation) : undefined,
  });
  connection.instructions = typeof instructions === 'string' ? instructions : undefined;
  connection.channel.negotiated?.(terms.revision);
}

function noSharedRevision({ revisions }: Proposal, theirs: string, cause?: unknown): McpError {
  const message = `A revision is not negotiated: we speak ${revisions.map(({ id }) => id).join(', ')}; ${theirs}`;
  return new McpError('not-negotiated', 'not-sent', message, { cause });
}

/** Proposes one revision after another to a server that refuses ours, rather than making an offer as it should. */
async function propose(connection: Connection, proposal: Proposal, ours: readonly Revision[]): Promise<unknown> {
  let firstError: McpError | undefined;
  for (let left = ours; ; ) {
    const asked = proposedTerms(proposal, left[0] as Revision);
    const { revision, clientCapabilities: capabilities, clientInfo } = asked;
    connection.setTerms(asked);
    try {
      return await connection.request(INITIALIZE, { protocolVersion: revision.id, capabilities, clientInfo });
    } catch (error) {
      if (!isMcpError(error)) throw error;
      const supported = (error.data as JsonObject | undefined)?.supported;
      if (!supported && !mayRefuseRevision(error)) throw error;
      firstError ??= supported ? noSharedRevision(proposal, `the server speaks ${quote(supported)}`, error) : error;
      left = left.slice(1).filter(({ id }) => !supported || JSON.stringify(supported).includes(id));
      if (left.length === 0 || !connection.isOpen) throw firstError;
    }
  }
}

function mayRefuseRevision({ code, status }: McpError): boolean {
  return status === undefined
    ? [INVALID_PARAMS, INVALID_REQUEST, INTERNAL_ERROR, UNSUPPORTED_REVISION, -32000].includes(code as number)
    : status === 400;
}

/** The handshake of the older era. */
export async function initialize(connection: Connection, proposal: Proposal): Promise<void> {
  const ours = proposal.revisions.filter((revision) => revision.handshake);
  const result = await propose(connection, proposal, ours);
  const offered = isObject(result) ? result.protocolVersion : undefined;
  const agreed = findRevision(ours, offered);
  if (!agreed) throw noSharedRevision(proposal, `the server offers ${quote(offered)}`);
  settle(connection, proposedTerms(proposal, agreed), result as JsonObject, (result as JsonObject).serverInfo);
  connection.notify(INITIALIZED);
}

/** What `server/discover` showed: how to settle the terms, or else why the server needs a handshake. */
type Discovery = { settle(): void } | { settle?: undefined; why: string; cause?: unknown };

async function discover(
  connection: Connection,
  proposal: Proposal,
  sent: (request: Outgoing) => void,
): Promise<Discovery> {
  const ours = proposal.revisions.filter((revision) => !revision.handshake);
  const shared = (theirs: unknown) => ours.find(({ id }) => Array.isArray(theirs) && theirs.includes(id));
  let revision = ours[0] as Revision;
  for (let attempt = 1; ; attempt++) {
    connection.setTerms(proposedTerms(proposal, revision));
    let result: JsonObject;
    try {
      result = ((await connection.request(DISCOVER, undefined, {}, sent)) ?? {}) as JsonObject;
    } catch (error) {
      if (!isMcpError(error) || !suggestsOlderEra(error)) throw error;
      if (error.code !== UNSUPPORTED_REVISION)
        return { why: `the server refused discovery: ${error.message}`, cause: error };
      const supported = (error.data as JsonObject | undefined)?.supported;
      const next = attempt === 1 && connection.terms.revision === revision ? shared(supported) : undefined;
      if (next) {
        revision = next;
        continue;
      }
      const why = `the server speaks ${quote(supported)}`;
      const hasOlder = proposal.revisions.some((each) => each.handshake && [supported].flat().includes(each.id));
      if (hasOlder) return { why, cause: error };
      throw noSharedRevision(proposal, why, error);
    }
    const agreed = shared(result.supportedVersions);
    if (!agreed) return { why: `the server speaks ${quote(result.supportedVersions)}` };
    const serverInfo = metaOf(result)?.[META_SERVER_INFO] ?? result.serverInfo;
    return { settle: () => settle(connection, proposedTerms(proposal, agreed), result, serverInfo) };
  }
}

/**
 * Old servers refuse discovery in every way imaginable, a plain 500 included. So the handshake is tried after any refusal
 * but one about load, an outage or credentials, and one that only a newer server gives.
 */
function suggestsOlderEra({ kind, code, status = 0, retryable }: McpError): boolean {
  if (retryable || status > 500 || status === 401 || status === 403 || status === 429) return false;
  return kind === 'protocol'
    ? code !== HEADER_MISMATCH && code !== MISSING_CAPABILITY
    : kind === 'connection' && status > 0;
}

/** Tries discovery, and falls back to the handshake. `patience` is how long silence may last before both are tried. */
export async function detect(connection: Connection, proposal: Proposal, patience: number): Promise<void> {
  const canFallBack = proposal.revisions.some((revision) => revision.handshake);
  let probe: Outgoing | undefined;
  const discovery = discover(connection, proposal, (request) => {
    probe = request;
  });
  let stopWaiting = noop;
  const silence = new Promise<undefined>((resolve) => {
    if (canFallBack) stopWaiting = connection.env.deadlines.after(patience, () => resolve(undefined));
  });
  const found = await Promise.race([discovery, silence]).finally(() => stopWaiting());
  if (found?.settle) return found.settle();
  if (found && !canFallBack) throw noSharedRevision(proposal, found.why, found.cause);
  try {
    await initialize(connection, proposal);
  } catch (error) {
    // A newer server that was merely slow to start has answered the probe by now, and refused the handshake.
    const late = !found && probe?.settled ? await discovery.catch(noop) : undefined;
    if (!late?.settle) throw error;
    late.settle();
  } finally {
    probe?.cancel(new McpError('cancelled', 'unknown', 'The server did not answer discovery'));
  }
}
