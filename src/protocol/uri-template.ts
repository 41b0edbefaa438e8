import { type Expression, encodeReserved, parseTemplate, truncate, type Variable } from './uri-syntax.ts';

/** The variables of a matched URI, decoded. Those that the URI does not give are absent. */
export type UriParams = Record<string, string | string[]>;

/** The params that a template yields: `TemplateParams<'notes://{id}{?q}'>` is `{ id: string; q?: string }`. */
export type TemplateParams<Template extends string> = string extends Template ? UriParams : Params<Specs<Template>>;

// A union of [variable with its modifier, whether every match has it].
type Specs<Text, Found = never> = Text extends `${string}{${infer Body}}${infer Rest}`
  ? Specs<
      Rest,
      | Found
      | (Body extends `${'#' | '.' | '/' | ';' | '?' | '&'}${infer List}`
          ? Split<List, false>
          : Split<Body extends `+${infer List}` ? List : Body, true>)
    >
  : Found;
type Split<List, Always> = List extends `${infer Head},${infer Tail}`
  ? [Head, Always] | Split<Tail, false>
  : [List, Always];
type NameOf<Spec> = Spec extends `${infer Name}*` ? Name : Spec extends `${infer Name}:${string}` ? Name : Spec;
type Fields<Spec> = { [Each in Spec & string as NameOf<Each>]: Each extends `${string}*` ? string[] : string };
type Params<All> = Flat<Fields<Extract<All, [unknown, true]>[0]> & Partial<Fields<Extract<All, [unknown, false]>[0]>>>;
type Flat<T> = { [Key in keyof T]: T[Key] } & {};

/** A stretch of a URI that holds one variable, or all the `name=value` pairs of a query. */
interface Slot {
  /** The text that opens it. A slot that has one may be left out; any other must not be empty. */
  readonly lead: string;
  /** Characters that it cannot hold. */
  readonly stops: string;
  readonly expression: Expression;
  readonly variables: Variable[];
}

/** Literal text, as written and percent-encoded. */
type Literal = readonly [string, string];

const MAX_VARIABLES = 256;
/** The most that the lengths of a template and a URI may multiply to, which bounds time and memory. */
const MAX_WORK = 67_108_864;

/**
 * An RFC 6570 template, up to level 4, that matches URIs in linear time.
 *
 * @example new UriTemplate('notes://{id}{?q}').match('notes://a%2Fb?q=x') // { id: 'a/b', q: 'x' }
 */
export class UriTemplate {
  readonly template: string;
  /** The names of its variables, each once. */
  readonly variables: readonly string[];
  /** The literal text before the first expression. */
  readonly prefix: string;
  readonly #parts: (Literal | Slot)[] = [];

  /** Throws if the template is invalid. */
  constructor(template: string) {
    const parsed = parseTemplate(template);
    const names = parsed.flatMap((part) => (typeof part === 'string' ? [] : part.variables.map(({ name }) => name)));
    if (names.length > MAX_VARIABLES) throw new Error(`Invalid URI template: more than ${MAX_VARIABLES} variables`);
    this.template = template;
    this.variables = [...new Set(names)];
    this.prefix = parsed[0] as string;

    // `{+path}` may hold a query or a fragment, unless the template has one of its own further on.
    let rest = template;
    let inQuery = false;
    for (const part of parsed) {
      if (typeof part === 'string') {
        if (part) this.#parts.push([part, encodeReserved(part)]);
        inQuery ||= part.includes('?');
        continue;
      }
      rest = rest.slice(rest.indexOf('}') + 1);
      const { first, separator, variables } = part;
      if (part.named) {
        const last = this.#parts.at(-1);
        if (last && 'lead' in last && last.expression.separator === separator) last.variables.push(...variables);
        else this.#parts.push({ lead: first, stops: first === ';' ? '/?#' : '#', expression: part, variables });
        continue;
      }
      for (const [index, variable] of variables.entries()) {
        let stops = inQuery ? '&#' : variable.explode && first === '/' ? '?#' : '/?#';
        if (part.reserved) stops = rest.includes('?') ? '?#' : rest.includes('#') ? '#' : '';
        this.#parts.push({ lead: index ? separator : first, stops, expression: part, variables: [variable] });
      }
    }
  }

  /** The variables in `uri`, each decoded once, or `undefined` if it does not match. */
  match(uri: string): UriParams | undefined {
    if (uri.length * this.template.length > MAX_WORK) return undefined;
    const texts: string[] = [];
    if (!cut(this.#parts, 0, uri, 0, texts, [])) return undefined;
    try {
      return decode(this.#parts, texts);
    } catch {
      return undefined; // A malformed percent-escape.
    }
  }
}

/**
 * Gives each slot the shortest text that lets the rest match. A slot marks the positions at which it failed in
 * `dead`, and never reads them again: that keeps the search linear.
 */
function cut(
  parts: readonly (Literal | Slot)[],
  index: number,
  uri: string,
  at: number,
  texts: string[],
  dead: Uint8Array[],
): boolean {
  const part = parts[index];
  if (!part) return at === uri.length;
  if (!('lead' in part)) {
    const text = uri.startsWith(part[0], at) ? part[0] : part[1];
    return uri.startsWith(text, at) && cut(parts, index + 1, uri, at + text.length, texts, dead);
  }
  const { lead, stops } = part;
  // Each slot has two rows of marks: where it cannot start, and where it cannot end.
  const ends = uri.length + 1;
  if (dead[index]?.[at]) return false;
  const start = at + lead.length;
  let end = start;
  if (uri.startsWith(lead, at)) {
    while (end <= uri.length && !dead[index]?.[ends + end]) {
      if ((lead || end > start) && cut(parts, index + 1, uri, end, texts, dead)) {
        texts[index] = uri.slice(start, end);
        return true;
      }
      const char = uri.charAt(end);
      if (stops.includes(char)) break;
      end += char === '%' ? 3 : 1;
    }
  }
  if (lead && cut(parts, index + 1, uri, at, texts, dead)) return true;
  dead[index] ??= new Uint8Array(2 * ends);
  dead[index].fill(1, ends + start + 1, ends + end + 1)[at] = 1;
  return false;
}

function decode(parts: readonly (Literal | Slot)[], texts: readonly string[]): UriParams | undefined {
  const found: [Variable, string | string[]][] = [];
  for (let index = 0; index < texts.length; index++) {
    const text = texts[index];
    if (text === undefined) continue;
    const { expression, variables } = parts[index] as Slot;
    if (!expression.named) {
      const variable = variables[0] as Variable;
      found.push([variable, variable.explode ? text.split(expression.separator).map(unescaped) : unescaped(text)]);
      continue;
    }
    const pairs = text.split(expression.separator).filter(Boolean);
    const used = new Set<number>();
    for (const variable of variables) {
      const { name, explode } = variable;
      const values: string[] = [];
      pairs.forEach((pair, position) => {
        if (!pair.startsWith(name) || (pair[name.length] ?? '=') !== '=') return;
        values.push(unescaped(pair.slice(name.length + 1)));
        used.add(position);
      });
      if (!explode) for (const value of values) found.push([variable, value]);
      else if (values.length > 0) found.push([variable, values]);
    }
    if (used.size < pairs.length) return undefined;
  }

  // A variable that occurs twice, perhaps once cut short by `:n`, must tell the same story both times.
  const params: UriParams = Object.create(null);
  for (const [{ name }, value] of found) if (value.length >= (params[name]?.length ?? 0)) params[name] = value;
  return found.every(([{ name, maxLength }, value]) => truncate(String(params[name]), maxLength) === String(value))
    ? params
    : undefined;
}

function unescaped(text: string): string {
  return text.includes('%') ? decodeURIComponent(text) : text;
}
