import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';

/** A tool argument that HTTP clients mirror in a header. */
export interface ParamHeader {
  /** The whole header name, in lower case. */
  readonly name: string;
  readonly path: readonly string[];
}

const ANNOTATION = 'x-mcp-header';
const HTTP_TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
/** Keywords whose values are data, and keywords whose keys are names. Neither holds annotations itself. */
const DATA_KEYWORD = /^(?:const|enum|default|examples)$/;
const MAP_KEYWORD = /^(?:properties|patternProperties|dependentSchemas|\$defs|definitions)$/;

/** The `x-mcp-header` annotations of a tool's input schema. Throws for one that the specification forbids. */
export function paramHeaders(schema: unknown): ParamHeader[] {
  const found = new Map<string, ParamHeader>();
  // The path is known only while `properties` alone lead here.
  const visit = (node: unknown, path: string[] | undefined): void => {
    if (Array.isArray(node)) for (const item of node) visit(item, undefined);
    if (!isObject(node)) return;
    if (node[ANNOTATION] !== undefined) add(node, path);
    for (const [keyword, value] of Object.entries(node)) {
      if (MAP_KEYWORD.test(keyword) && isObject(value)) {
        for (const name in value) visit(value[name], path && keyword === 'properties' ? [...path, name] : undefined);
      } else if (typeof value === 'object' && !DATA_KEYWORD.test(keyword)) visit(value, undefined);
    }
  };
  const add = ({ [ANNOTATION]: token, type }: JsonObject, path: string[] | undefined): void => {
    const mistake = (rule: string) => new TypeError(`${ANNOTATION} ${quote(token)} must be ${rule}`);
    if (typeof token !== 'string' || !HTTP_TOKEN.test(token)) throw mistake('an HTTP token');
    const types = [type].flat().filter((name) => name !== 'null');
    if (!path?.length || !/^(?:string|integer|boolean)$/.test(types.join())) {
      throw mistake('on a string, integer or boolean that is reached through "properties" alone');
    }
    const name = `mcp-param-${token.toLowerCase()}`;
    if (found.has(name)) throw mistake('unique');
    found.set(name, { name, path });
  };
  visit(schema, []);
  return [...found.values()];
}
