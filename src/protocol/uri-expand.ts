import { type Expression, encodeReserved, parseTemplate, truncate, type Variable } from './uri-syntax.ts';

type Scalar = string | number | boolean;

/** What a template variable can hold. `null`, `undefined` and empty collections expand to nothing. */
export type TemplateValue =
  | Scalar
  | readonly (Scalar | null | undefined)[]
  | { readonly [key: string]: Scalar | null | undefined }
  | null
  | undefined;

/**
 * Fills in an RFC 6570 template, up to level 4.
 *
 * @example expandUriTemplate('notes://{id}{?q}', { id: 'a/b', q: 'x' }) // 'notes://a%2Fb?q=x'
 */
export function expandUriTemplate(
  template: string | { readonly template: string },
  values: { readonly [name: string]: TemplateValue },
): string {
  return parseTemplate(typeof template === 'string' ? template : template.template)
    .map((part) => {
      if (typeof part === 'string') return encodeReserved(part);
      const items = part.variables.flatMap((variable) =>
        Object.hasOwn(values, variable.name) ? expandVariable(part, variable, values[variable.name]) : [],
      );
      return items.length > 0 ? part.first + items.join(part.separator) : '';
    })
    .join('');
}

function expandVariable(expression: Expression, variable: Variable, value: TemplateValue): string[] {
  if (value == null) return [];
  const encode = (item: unknown) => (expression.reserved ? encodeReserved : encodeUnreserved)(String(item));
  const pair = (key: string, text: string) => (text || expression.operator !== ';' ? `${key}=${text}` : key);
  const labelled = (text: string) => (expression.named ? pair(variable.name, text) : text);

  if (typeof value !== 'object') return [labelled(encode(truncate(String(value), variable.maxLength)))];
  if (variable.maxLength) {
    throw new Error(`The URI template variable "${variable.name}" has a length modifier, so it cannot be a collection`);
  }
  const isList = Array.isArray(value);
  const entries = Object.entries(value).filter(([, item]) => item != null);
  if (variable.explode) {
    return entries.map(([key, item]) => (isList ? labelled(encode(item)) : pair(encode(key), encode(item))));
  }
  const items = isList ? entries.map(([, item]) => item) : entries.flat();
  return items.length > 0 ? [labelled(items.map(encode).join(','))] : [];
}

function encodeUnreserved(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}
