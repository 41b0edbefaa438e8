// Stand-ins for the SDK's zod schemas of messages. They name a method and check what handlers rely on, and load no zod.
import type { JsonObject, SchemaIssue, StandardSchema, Verdict } from '../../../core.ts';
import { describeIssues, isObject } from '../../../extend.ts';

/** The schema of a message. It has these members of a zod schema, and no others. */
export interface MessageSchema<Value> extends StandardSchema<Value> {
  readonly shape: { readonly method?: { readonly value: string } };
  parse(value: unknown): Value;
  safeParse(value: unknown): { success: true; data: Value } | { success: false; error: Error };
}

/** By name, the type of each member. A `?` marks one that may be left out. */
type Members = Readonly<Record<string, `${'string' | 'object' | 'array'}${'' | '?'}`>>;

function checkerOf(members: Members, path: string[]): (holder: JsonObject) => SchemaIssue | undefined {
  const rules = Object.entries(members).map(([name, rule]) => ({ name, type: rule.replace('?', ''), rule }));
  return (holder) => {
    for (const { name, type, rule } of rules) {
      const value = holder[name];
      if (value === undefined && rule !== type) continue;
      const fits =
        type === 'string' ? typeof value === 'string' : type === 'array' ? Array.isArray(value) : isObject(value);
      if (!fits) return { path: [...path, name], message: `must be of the type ${type}` };
    }
    return undefined;
  };
}

function schemaOf<Value>(
  shape: MessageSchema<Value>['shape'],
  check: (value: JsonObject) => SchemaIssue | undefined,
): MessageSchema<Value> {
  const validate = (value: unknown): Verdict<Value> => {
    const issue = isObject(value) ? check(value) : { message: 'must be an object' };
    return issue ? { issues: [issue] } : { value: value as Value };
  };
  const safeParse: MessageSchema<Value>['safeParse'] = (value) => {
    const { issues } = validate(value);
    return issues
      ? { success: false, error: new Error(describeIssues(issues)) }
      : { success: true, data: value as Value };
  };
  return {
    '~standard': { version: 1, vendor: 'mcp-keel', validate },
    shape,
    safeParse,
    parse(value) {
      const outcome = safeParse(value);
      if (outcome.success) return outcome.data;
      throw outcome.error;
    },
  };
}

const PARAMS: Readonly<Record<string, Members>> = {
  initialize: { protocolVersion: 'string', capabilities: 'object', clientInfo: 'object' },
  'tools/call': { name: 'string', arguments: 'object?' },
  'prompts/get': { name: 'string', arguments: 'object?' },
  'resources/read': { uri: 'string' },
  'resources/subscribe': { uri: 'string' },
  'resources/unsubscribe': { uri: 'string' },
  'completion/complete': { ref: 'object', argument: 'object' },
  'logging/setLevel': { level: 'string' },
  'tasks/get': { taskId: 'string' },
  'tasks/result': { taskId: 'string' },
  'tasks/cancel': { taskId: 'string' },
};

const made = new Map<string, MessageSchema<unknown>>();

/** The schema of the requests or notifications of a method. */
export function methodSchema<Message extends { method: string }>(method: Message['method']): MessageSchema<Message> {
  if (!made.has(method)) {
    const checkParams = checkerOf(Object.hasOwn(PARAMS, method) ? (PARAMS[method] as Members) : {}, ['params']);
    const check = (message: JsonObject): SchemaIssue | undefined =>
      message.method === method
        ? checkParams(isObject(message.params) ? message.params : {})
        : { path: ['method'], message: `must be "${method}"` };
    made.set(method, schemaOf({ method: { value: method } }, check));
  }
  return made.get(method) as MessageSchema<Message>;
}

export function resultSchema<Value>(members: Members = {}): MessageSchema<Value> {
  return schemaOf({}, checkerOf(members, []));
}
