// The methods of MCP that the host treats by name.
import type { ListName } from '../../index.ts';

export const CALL_TOOL = 'tools/call';
export const READ_RESOURCE = 'resources/read';
export const GET_PROMPT = 'prompts/get';
export const COMPLETE = 'completion/complete';
export const SUBSCRIBE = 'resources/subscribe';
export const LISTEN = 'subscriptions/listen';
export const DISCOVER = 'server/discover';
export const LIST_ROOTS = 'roots/list';
export const ROOTS_CHANGED = 'notifications/roots/list_changed';
export const LOG = 'notifications/message';

/** The key in `_meta` that names the request whose stream a notification belongs to. */
export const META_STREAM = 'io.modelcontextprotocol/subscriptionId';

export const LISTS: readonly ListName[] = ['tools', 'prompts', 'resources'];

/** Each list by the field that holds its items: its method, and the list whose changes cover it. */
export const FIELDS = {
  tools: { method: 'tools/list', list: 'tools' },
  prompts: { method: 'prompts/list', list: 'prompts' },
  resources: { method: 'resources/list', list: 'resources' },
  resourceTemplates: { method: 'resources/templates/list', list: 'resources' },
} as const;

export type Field = keyof typeof FIELDS;
export const FIELD_NAMES = Object.keys(FIELDS) as readonly Field[];

/** Any other request of a server's would reach into a caller past the policy and the audit. */
export function isQuestion(method: unknown): method is string {
  return method === 'elicitation/create' || method === 'sampling/createMessage' || method === LIST_ROOTS;
}
