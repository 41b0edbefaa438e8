// Stand-ins for the SDK's zod schemas of messages. They name a method and check what handlers rely on, and load no zod.
import type { JsonObject, SchemaIssue, StandardSchema, Verdict } from '../../../core.ts';
import { describeIssues, isObject } from '../../../extend.ts';

/** The schema of a message. It has these members of a zod schema, and no others. */
export interface MessageSchema<Value> extends StandardSchema<Value> {
  readonly shape: { readonly method?: { readonly value: string } };
  parse(value: unknown): Value;
  safeParse(value: unknown): { success: true; data: Value } | { success: false; error: Error };
}

const isString = (value: unknown): boolean => typeof value === 'string';

const TYPES = {
  string: isString,
  array: Array.isArray,
  object: isObject,
  'object of strings': (value: unknown) => isObject(value) && Object.values(value).every(isString),
};

/** By name, the type of each member. A `?` marks one that may be left out, and `a.b` is a member of the member `a`. */
type Members = Readonly<Record<string, `${keyof typeof TYPES}${'' | '?'}`>>;

function checkerOf(members: Members, path: string[]): (holder: JsonObject) => SchemaIssue | undefined {
  const rules = Object.entries(members).map(([name, rule]) => {
    const type = rule.replace('?', '') as keyof typeof TYPES;
    return { steps: name.split('.'), type, fits: TYPES[type], isOptional: rule !== type };
  });
  return (holder) => {
    for (const { steps, type, fits, isOptional } of rules) {
      let value: unknown = holder;
      for (const step of steps) value = (value as JsonObject | undefined)?.[step];
      if (value === undefined ? !isOptional : !fits(value))
        return { path: [...path, ...steps], message: `must be of the type ${type}` };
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

const PAGE: Members = { cursor: 'string?' };

const PARAMS: Readonly<Record<string, Members>> = {
  initialize: { protocolVersion: 'string', capabilities: 'object', clientInfo: 'object' },
  'tools/call': { name: 'string', arguments: 'object?' },
  'tools/list': PAGE,
  'prompts/list': PAGE,
  'resources/list': PAGE,
  'resources/templates/list': PAGE,
  'tasks/list': PAGE,
  'prompts/get': { name: 'string', arguments: 'object of strings?' },
  'resources/read': { uri: 'string' },
  'resources/subscribe': { uri: 'string' },
  'resources/unsubscribe': { uri: 'string' },
  'completion/complete': {
    'ref.type': 'string',
    'ref.name': 'string?',
    'ref.uri': 'string?',
    'argument.name': 'string',
    'argument.value': 'string',
    context: 'object?',
    'context.arguments': 'object of strings?',
  },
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
