import type { JsonObject } from '../jsonrpc/messages.ts';
import type { Revision, RevisionId } from './revisions.ts';
import type { Schema } from './schema.ts';
import { shapeContents, shapeList, shapePromptResult, shapeToolResult } from './shape.ts';

/** One of the two roles. */
export type Side = 'client' | 'server';

/** One row of the method table: who may send a method, in which revisions, and what must be declared for it. */
export interface Method<Params = JsonObject, Result = JsonObject> {
  readonly method: string;
  readonly from: Side | 'either';
  readonly notification?: boolean;
  /** The first and the last revision that have it. */
  readonly since?: RevisionId;
  readonly until?: RevisionId;
  /** The path of a capability that the server must have declared. */
  readonly server?: readonly string[];
  /** The path of a capability that the client must have declared. */
  readonly client?: readonly string[];
  /** Checked before the handler runs. */
  readonly params?: Schema;
  /** The parameter that names the subject. Over HTTP it is mirrored in `Mcp-Name`. */
  readonly subject?: string;
  /** Its `arguments` are mirrored in headers, where the subject's input schema marks them with `x-mcp-header`. */
  readonly mirrorsArguments?: boolean;
  /** It stays open to carry notifications, so it has no deadline and takes no room from calls. See `call.keepOpen`. */
  readonly subscription?: boolean;
  /** Its handler may ask for input. */
  readonly asksInput?: boolean;
  /** Its result carries cache hints. */
  readonly cacheable?: boolean;
  /** The field of its result that holds an array. Left out or null, it counts as empty. */
  readonly items?: string;
  /** Its result comes in pages, and this field tells one item from another. */
  readonly itemKey?: string;
  /** It is a question: without a handshake, it travels inside an `input_required` result. */
  readonly question?: boolean;
  /** Earlier revisions have the method, but not its capability. */
  readonly gatedSince?: RevisionId;
  /** Fits a result to a revision. */
  readonly shape?: (result: JsonObject, revision: Revision, items: string) => JsonObject;
  /** Only carries the types. */
  readonly types?: { params: Params; result: Result };
}

/** What {@link defineMethod} takes. */
export interface MethodDefinition extends Omit<Method, 'from' | 'types'> {
  /** The default is `client`. */
  readonly from?: Side | 'either';
  /** The id of an extension that must be declared. Using the method on a side declares it there. */
  readonly extension?: string;
  /** Who must declare the extension. The default is both sides. */
  readonly declaredBy?: 'both' | 'server';
}

/**
 * Describes a method of your own, so that it is typed, gated and shown in the negotiation matrix like any other.
 *
 * @example
 * const search = defineMethod<{ query: string }, { hits: string[] }>({
 *   method: 'acme/search',
 *   extension: 'com.acme/search',
 * });
 */
export function defineMethod<Params = JsonObject, Result = JsonObject>({
  extension,
  declaredBy = 'both',
  ...definition
}: MethodDefinition): Method<Params, Result> {
  const path = extension === undefined ? undefined : ['extensions', extension];
  return { from: 'client', server: path, client: declaredBy === 'both' ? path : undefined, ...definition };
}

export const INITIALIZE = 'initialize';
export const INITIALIZED = 'notifications/initialized';
export const DISCOVER = 'server/discover';
export const LISTEN = 'subscriptions/listen';
export const ACKNOWLEDGED = 'notifications/subscriptions/acknowledged';
export const CANCELLED = 'notifications/cancelled';
export const PROGRESS = 'notifications/progress';
export const LOG = 'notifications/message';
export const RESOURCE_UPDATED = 'notifications/resources/updated';
export const CALL_TOOL = 'tools/call';
export const READ_RESOURCE = 'resources/read';
export const COMPLETE = 'completion/complete';
export const ELICIT = 'elicitation/create';
export const SAMPLE = 'sampling/createMessage';
export const LIST_ROOTS = 'roots/list';

/** The lists whose changes are announced. */
export const LISTS = ['tools', 'prompts', 'resources'] as const;
/** A list whose changes are announced. */
export type ListName = (typeof LISTS)[number];

export function listChangedMethod(list: string): string {
  return `notifications/${list}/list_changed`;
}

type Columns = Omit<Method, 'method' | 'from'>;

function buildTable(): ReadonlyMap<string, Method> {
  const table = new Map<string, Method>();
  const row = (method: string, from: Method['from'], columns?: Columns): void => {
    table.set(method, { method, from, notification: method.startsWith('notifications/'), ...columns });
  };
  const list = (method: string, capability: string, items: string, itemKey: string): void =>
    row(method, 'client', { server: [capability], cacheable: true, items, itemKey, shape: shapeList });
  const handshakeEra: Columns = { until: '2025-11-25' };
  const requestEra: Columns = { since: '2026-07-28' };
  const subscribe = ['resources', 'subscribe'];
  const byName: Columns = { subject: 'name', asksInput: true };

  row(INITIALIZE, 'client', handshakeEra);
  row('ping', 'either', handshakeEra);
  row(DISCOVER, 'client', { ...requestEra, cacheable: true });
  row(LISTEN, 'client', { ...requestEra, subscription: true });
  list('tools/list', 'tools', 'tools', 'name');
  list('prompts/list', 'prompts', 'prompts', 'name');
  list('resources/list', 'resources', 'resources', 'uri');
  list('resources/templates/list', 'resources', 'resourceTemplates', 'uriTemplate');
  row(CALL_TOOL, 'client', {
    ...byName,
    mirrorsArguments: true,
    server: ['tools'],
    items: 'content',
    shape: shapeToolResult,
  });
  row('prompts/get', 'client', { ...byName, server: ['prompts'], items: 'messages', shape: shapePromptResult });
  row(READ_RESOURCE, 'client', {
    server: ['resources'],
    subject: 'uri',
    asksInput: true,
    cacheable: true,
    items: 'contents',
    shape: shapeContents,
  });
  row('resources/subscribe', 'client', { ...handshakeEra, server: subscribe });
  row('resources/unsubscribe', 'client', { ...handshakeEra, server: subscribe });
  row(COMPLETE, 'client', { server: ['completions'], gatedSince: '2025-03-26' });
  row('logging/setLevel', 'client', { ...handshakeEra, server: ['logging'] });
  row(LIST_ROOTS, 'server', { question: true, client: ['roots'] });
  row(SAMPLE, 'server', { question: true, client: ['sampling'] });
  row(ELICIT, 'server', { question: true, client: ['elicitation'], since: '2025-06-18' });

  row(INITIALIZED, 'client', handshakeEra);
  row(CANCELLED, 'either');
  row(PROGRESS, 'either');
  row(LOG, 'server', { server: ['logging'] });
  for (const name of LISTS) row(listChangedMethod(name), 'server', { server: [name, 'listChanged'] });
  row(RESOURCE_UPDATED, 'server', { server: subscribe });
  row(listChangedMethod('roots'), 'client', { ...handshakeEra, client: ['roots', 'listChanged'] });
  row('notifications/elicitation/complete', 'server', {
    ...handshakeEra,
    since: '2025-11-25',
    client: ['elicitation', 'url'],
  });
  row(ACKNOWLEDGED, 'server', requestEra);
  return table;
}

/** The methods of MCP itself. */
export const METHODS: ReadonlyMap<string, Method> = /* @__PURE__ */ buildTable();
