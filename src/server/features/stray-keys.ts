// A key in the wrong place, or under another framework's name, would leave a check switched off without a word.
import { noop } from '../../engine/maybe.ts';
import { isObject } from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';

/** Keys that belong in the settings, and what other frameworks call a schema or a handler. */
type StrayKey =
  | ('visible' | 'scope' | 'scopes' | 'task' | 'cache' | 'complete')
  | ('parameters' | 'params' | 'schema' | 'input' | 'inputs' | 'output' | 'args' | 'returns' | 'handler' | 'execute')
  | `${'input' | 'output' | 'args' | 'params' | 'parameters' | 'result'}${'_schema' | 'schema' | 'Shape'}`
  | `${'args' | 'arguments' | 'params' | 'parameters' | 'result'}Schema`;

/** A definition may hold fields that the engine does not know, which go on the wire. These would be mistakes. */
export type NoStrayKeys<Also extends string = never> = { [Key in StrayKey | Also]?: never };

const SETTING = /^(?:visible|scopes?|task|cache|complete|list)$/;
const SCHEMA_NAME = /^(?:param(?:eter)?s?|arg(?:ument)?s|inputs?|outputs?|returns)$|(?:schema|shape)$/i;

/** Throws for a key of a definition that cannot be meant as a field of the wire. `own` are the schemas that it may have. */
export function checkDefinition(definition: object, own: readonly string[], label: string): void {
  for (const [key, value] of Object.entries(definition)) {
    if (value === undefined || own.includes(key)) continue;
    const mistake = (advice: string) => new TypeError(`${label} has the key ${quote(key)}, ${advice}`);
    if (SETTING.test(key)) throw mistake('which belongs in the settings, the third argument');
    const looksLikeSchema =
      key !== '_meta' && isObject(value) && (value.type === 'object' || isObject(value.properties));
    if (SCHEMA_NAME.test(key) || looksLikeSchema || (key !== '_meta' && holdsCode(value))) {
      throw mistake(`which nothing would check or run${own.length > 0 ? `. Use ${own.join(' or ')}` : ''}`);
    }
  }
}

/** A function, a Standard Schema, or an object of those, as a raw shape is. */
function holdsCode(value: unknown): boolean {
  const isCode = (each: unknown) => typeof each === 'function' || (isObject(each) && '~standard' in each);
  return isCode(value) || (isObject(value) && Object.values(value).some(isCode));
}

/** Throws for a setting that this kind of entry does not have. `own` are those beside `visible` and `scopes`. */
export function checkSettings(settings: object, own: readonly string[], label: string): void {
  const known = ['visible', 'scopes', ...own];
  for (const [key, value] of Object.entries(settings)) {
    if (value === undefined || known.includes(key) || key.includes('/')) continue;
    throw new TypeError(`${label} has the setting ${quote(key)}, which is none of ${known.join(', ')}`);
  }
  const { visible = noop, scopes = [] } = settings as { visible?: unknown; scopes?: unknown };
  if (typeof visible !== 'function') throw new TypeError(`${label} needs a function as its setting visible`);
  if (!Array.isArray(scopes)) throw new TypeError(`${label} needs an array as its setting scopes`);
}
