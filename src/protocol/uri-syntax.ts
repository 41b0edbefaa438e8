/** One variable of an RFC 6570 expression. */
export interface Variable {
  readonly name: string;
  readonly explode: boolean;
  /** The length in a `:n` modifier. */
  readonly maxLength: number | undefined;
}

/** What stands between braces. */
export interface Expression {
  readonly operator: string;
  /** What the expansion starts with. */
  readonly first: string;
  /** What stands between its values. */
  readonly separator: string;
  /** Whether values are written as `name=value`. */
  readonly named: boolean;
  /** Whether values keep their reserved characters. */
  readonly reserved: boolean;
  readonly variables: Variable[];
}

const VARIABLE = /^((?:\.?(?:\w|%[\da-f]{2}))+)(?:(\*)|:([1-9]\d{0,3}))?$/i;
const NOT_LITERAL = /[\p{Cc}\p{Cs} "<>\\^`{|}]|%(?![\da-fA-F]{2})/u;

/** Splits a template into literal text and expressions. Throws if it breaks the grammar of RFC 6570. */
export function parseTemplate(template: string): (string | Expression)[] {
  const refuse = (reason: string): never => {
    throw new Error(`Invalid URI template ${JSON.stringify(template.slice(0, 200))}: ${reason}`);
  };
  return template.split(/\{([^{}]*)\}/).map((text, index) => {
    if (index % 2 === 0) {
      const stray = NOT_LITERAL.exec(text)?.[0];
      return stray ? refuse(`${JSON.stringify(stray)} is unmatched, or must be percent-encoded`) : text;
    }
    const operator = /^[+#./;?&]?/.exec(text)?.[0] ?? '';
    const reserved = operator === '+' || operator === '#';
    const variables = text
      .slice(operator.length)
      .split(',')
      .map((spec) => {
        const [, name, star, length] = VARIABLE.exec(spec) ?? [];
        if (!name || name[0] === '.') return refuse(`${JSON.stringify(spec.slice(0, 200))} is not a variable`);
        return { name, explode: !!star, maxLength: length ? Number(length) : undefined };
      });
    return {
      operator,
      first: operator === '+' ? '' : operator,
      separator: reserved || !operator ? ',' : operator === '?' ? '&' : operator,
      named: /[;?&]/.test(operator),
      reserved,
      variables,
    };
  });
}

/** Percent-encodes what a URI cannot hold, and keeps reserved characters and existing escapes. */
export function encodeReserved(text: string): string {
  return text.replace(/%(?![\da-f]{2})|[^%[\]]+/gi, encodeURI);
}

/** Applies a `:n` modifier, which counts code points. */
export function truncate(text: string, maxLength: number | undefined): string {
  return maxLength ? [...text.slice(0, 2 * maxLength)].slice(0, maxLength).join('') : text;
}
