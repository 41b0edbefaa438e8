import { expandUriTemplate, UriTemplate as Matcher } from '../../../core.ts';

export type Variables = Record<string, string | string[]>;

interface Variable {
  readonly name: string;
  /** What the engine's template calls it. */
  readonly alias: string;
  readonly explodes: boolean;
  /** Whether its value may hold a comma. */
  readonly isFree: boolean;
}

/** A plain or `+` expression of one variable, and by lookahead the literal and the expression that follow it. */
const NEIGHBOURS = /\{(\+?)([^{},*#./?&]+)\}(?=([^{}]*)\{([+./]?)([^{},*#./?&]+)\})/g;

/**
 * A URI template that matches as the SDK's does: every variable must be there, and values are not decoded.
 * The engine's matcher does the work, in linear time.
 */
export class UriTemplate {
  static isTemplate(text: string): boolean {
    return /\{[^}\s]+\}/.test(text);
  }

  readonly #template: string;
  readonly #variables: Variable[] = [];
  /** The template in the strict grammar of RFC 6570. The SDK takes any name for a variable, such as `user-id`. */
  readonly #strict: string;
  #matcher: Matcher | undefined;

  constructor(template: string) {
    this.#template = template;
    this.#strict = template.replace(/\{([+#./?&]?)([^{}]*)\}|[^{}]+/g, (literal, operator: string, list?: string) => {
      if (list === undefined) return literal.replace(/[ "<>\\^`|]/g, encodeURIComponent);
      const aliases = list.split(',').map((spec) => {
        const name = spec.replace('*', '').trim();
        const alias = /^\w+$/.test(name) ? name : `_${this.#variables.length}`;
        this.#variables.push({ name, alias, explodes: spec.includes('*'), isFree: /[+#?&]/.test(operator) });
        return alias;
      });
      return `{${operator}${aliases}}`;
    });
    if (/[{}]/.test(this.#strict.replace(/\{[^{}]*\}/g, '')))
      throw new Error(`The URI template ${template} has an unmatched brace`);
  }

  get variableNames(): string[] {
    return this.#variables.map(({ name }) => name);
  }

  toString(): string {
    return this.#template;
  }

  expand(values: Variables): string {
    return expandUriTemplate(
      this.#strict,
      Object.fromEntries(this.#variables.map(({ name, alias }) => [alias, values[name]])),
    );
  }

  match(uri: string): Variables | null {
    // The engine decodes once, so escaping every percent sign gives the values as they were written.
    this.#matcher ??= new Matcher(this.#strict.replaceAll('%', '%25'));
    let named = uri.replaceAll('%', '%25');
    // In the SDK, a variable takes a query or a fragment with it, unless the template has a place for that.
    for (const mark of '?#') if (!this.#strict.includes(mark)) named = named.replaceAll(mark, encodeURIComponent(mark));
    for (const { name, alias } of this.#variables) {
      if (name !== alias) named = named.replace(`?${name}=`, `?${alias}=`).replace(`&${name}=`, `&${alias}=`);
    }
    const found = this.#matcher.match(named);
    const values: Variables = {};
    for (const { name, alias, explodes, isFree } of this.#variables) {
      const value = found?.[alias];
      if (typeof value !== 'string' || value === '' || (value.includes(',') && !explodes && !isFree)) return null;
      values[name] = explodes && value.includes(',') ? value.split(',') : value;
    }
    return found ? this.#favourEarlier(values) : null;
  }

  /** The engine gives the later of two variables what both could take. The SDK reads `a.b.c` as `a.b` and `c`. */
  #favourEarlier(values: Variables): Variables {
    const pairs = [...this.#template.matchAll(NEIGHBOURS)].reverse();
    for (const [, firstPlus, first = '', between = '', operator = '', second = ''] of pairs) {
      const [head, tail] = [values[first], values[second]];
      if (typeof head !== 'string' || typeof tail !== 'string') continue;
      const literal = between + operator.replace('+', '');
      const both = head + literal + tail;
      // A plain variable cannot reach past a slash or a comma.
      const stop = firstPlus || operator !== '+' ? -1 : both.search(/[/,]/);
      const cut = both.lastIndexOf(literal, Math.min(stop < 0 ? Infinity : stop, both.length - literal.length - 1));
      if (cut <= head.length) continue;
      values[first] = both.slice(0, cut);
      values[second] = both.slice(cut + literal.length);
    }
    return values;
  }
}
