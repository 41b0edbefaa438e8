// What MCP allows in a tool, but model APIs reject. A host that passes such a tool on fails for all of its tools.
import type { Tool } from '../../../core.ts';
import { isObject, quote } from '../../../extend.ts';

/** Something that is valid, and that some hosts are known to reject. */
export interface Warning {
  readonly tool: string;
  readonly kind: 'name' | 'root-union' | 'no-properties' | 'property-name';
  readonly message: string;
}

const LONGEST_NAME = 64;
const UNIONS = ['anyOf', 'oneOf', 'allOf'];

/** The warnings for one tool. */
export function warningsFor({ name, inputSchema }: Tool): Warning[] {
  const warnings: Warning[] = [];
  const warn = (kind: Warning['kind'], what: string) =>
    warnings.push({ tool: name, kind, message: `The tool ${quote(name, 80)} ${what}` });
  if (name.length > LONGEST_NAME) {
    warn('name', `has a name of ${name.length} characters. Model APIs take ${LONGEST_NAME}, a host's prefix included`);
  }
  const [stranger] = /[^\w-]/u.exec(name) ?? [];
  if (stranger) warn('name', `has ${quote(stranger)} in its name. Model APIs take only A-Z, a-z, 0-9, _ and -`);
  if (!isObject(inputSchema)) return warnings;

  const { type, properties } = inputSchema;
  const union = UNIONS.find((keyword) => keyword in inputSchema);
  if (union) {
    warn('root-union', `has ${union} at the root of its inputSchema, which model APIs reject. Put it in a property`);
  } else if (type === 'object' && properties === undefined) {
    warn('no-properties', 'has no "properties" in its inputSchema, which OpenAI rejects. Add "properties": {}');
  }
  const odd = Object.keys(isObject(properties) ? properties : {}).find((key) => !/^[\w.-]{1,64}$/.test(key));
  if (odd !== undefined) {
    warn('property-name', `has the argument ${quote(odd, 80)}. Anthropic takes up to 64 of A-Z, a-z, 0-9, _, . and -`);
  }
  return warnings;
}
