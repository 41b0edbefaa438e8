/** A class, an escape, a counted quantifier or a character. */
const TOKEN = /\[(?:\\.|[^\\\]])*\]|\\[pPu]\{[\w=]*\}|\\.|\{\d+,?\d*\}|./gs;

/**
 * Patterns are Unicode-aware. Many in use are valid only without that flag, for an escape such as `\_`, and are given
 * the escapes that the flag wants. An unknown escape of a letter stays a mistake: `\A` is from another language.
 */
export function toRegExp(source: string): RegExp {
  try {
    return new RegExp(source, 'u');
  } catch {
    const hex = (char: string) => `\\u{${char.charCodeAt(0).toString(16)}}`;
    const strict =
      new RegExp(source) &&
      source.replace(TOKEN, (token) =>
        /^[\]{}]$/.test(token)
          ? hex(token)
          : token.replace(/(\\[dsw])-|-(?=\\[dsw])|\\([^\da-z])|\\./gis, (all, set = '', char) =>
              char ? hex(char) : set || all === '-' ? set + hex('-') : all,
            ),
      );
    return new RegExp(strict, 'u');
  }
}

/**
 * Whether a backtracking engine takes only a few steps for each character of any text, as with `^[a-z]+$`: the pattern
 * is short, has no group, and leaves little choice after its first one, which without `^` is where to start.
 */
export function isPlainPattern(source: string): boolean {
  if (source.length > 200) return false;
  // It is 0 until there is a choice.
  let steps = source[0] === '^' ? 0 : 1;
  for (const token of source.match(TOKEN) ?? []) {
    if (token === '(' || token === '|') return false;
    const [counted, min, comma, max] = /^\{(\d+)(,?)(\d*)/.exec(token) ?? [];
    const most = /^[*+]/.test(token) || (comma && !max) ? Infinity : counted ? Number(max || min) : 1;
    const choices = token === '?' ? 2 : most - Number(min ?? 1) + 1;
    steps = steps === 0 ? Number(choices > 1) : steps * choices + most;
  }
  return steps <= 12;
}
