// JSON as people write it, with the place of each mistake. The one module that imports jsonc-parser.
import { readFileSync } from 'node:fs';
import type { Node, ParseError } from 'jsonc-parser';
import { messageOf, quote } from '../../../extend.ts';
import { configError, describeMistake, MAX_MISTAKES, type Mistake } from './mistakes.ts';

/** A file that was read. */
export interface Document {
  readonly value: unknown;
  /** Throws an error that gives each mistake its line and column, if there are any. */
  refuse(mistakes: readonly Mistake[]): void;
}

export function readText(file: string): string {
  return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
}

/** Loads the parser. Reading then needs no waiting, so a withdrawal can be stored before its method returns. */
export async function documentReader(): Promise<(file: string) => Document> {
  const { default: jsonc } = await import('jsonc-parser');
  return (file) => readDocument(jsonc, file);
}

function readDocument(jsonc: typeof import('jsonc-parser'), file: string): Document {
  let text: string;
  try {
    text = readText(file);
  } catch (cause) {
    const reasons: Record<string, string> = {
      ENOENT: 'there is no such file',
      ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text. Save it as UTF-8',
    };
    throw configError([`${file}: ${reasons[`${(cause as NodeJS.ErrnoException).code}`] ?? messageOf(cause)}`], cause);
  }
  const at = (offset: number, message: string): string => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    return `${file}:${lines.length}:${(lines.at(-1) as string).length + 1}: ${message}`;
  };

  const errors: ParseError[] = [];
  let root: Node | undefined;
  try {
    root = jsonc.parseTree(text, errors, { allowTrailingComma: true });
  } catch (cause) {
    throw configError([`${file}: it is nested too deeply`], cause);
  }
  // Later syntax errors mostly follow from the first.
  const [error] = errors;
  if (error || !root) {
    const format = otherFormat(file, text);
    if (format) throw configError([`${file}: it is ${format}, and only JSON is read. Put its servers in a JSON file`]);
    const { offset = 0, length = 0 } = error ?? {};
    const code = error ? jsonc.printParseErrorCode(error.error) : 'ValueExpected';
    throw configError([at(offset, describeSyntax(code, text.slice(offset, offset + length)))]);
  }
  const twice = repeatedKey(root);
  if (twice) throw configError([at(twice.offset, `${quote(twice.value)} is given twice`)]);

  const tree = root;
  const locate = ({ path, message }: Mistake): number => {
    const stranger = /^must not have the property "(.*)"$/.exec(message)?.slice(1) ?? [];
    for (let steps = [...path, ...stranger]; steps.length > 0; steps = steps.slice(0, -1)) {
      const node = jsonc.findNodeAtLocation(tree, steps);
      if (node) return (node.parent?.type === 'property' ? node.parent : node).offset;
    }
    return tree.offset;
  };
  return {
    // The parser's objects have no prototype.
    value: structuredClone(jsonc.getNodeValue(tree)),
    refuse(mistakes) {
      const line = (mistake: Mistake, index: number) =>
        index < MAX_MISTAKES ? at(locate(mistake), describeMistake(mistake)) : '';
      if (mistakes.length > 0) throw configError(mistakes.map(line));
    },
  };
}

/** Names the format of a file that is not JSON, as Codex keeps its servers in TOML, and Goose in YAML. */
function otherFormat(file: string, text: string): string | undefined {
  const firstLine = /^[ \t]*([^\s#].*)/m.exec(text)?.[1] ?? '';
  if (/\.toml$/i.test(file) || /^(?:\[{1,2}[A-Za-z_][\w."' -]*\]|[\w.-]+ *=)/.test(firstLine)) return 'TOML';
  return /\.ya?ml$/i.test(file) || /^(?:---|[\w-]+:(?: |$))/.test(firstLine) ? 'YAML' : undefined;
}

/** Words a syntax error. It quotes a single character at most, since the rest may be a secret. */
function describeSyntax(code: string, token: string): string {
  if (code === 'InvalidEscapeCharacter' || code === 'InvalidUnicode') return 'a backslash must be written twice (\\\\)';
  if (code !== 'InvalidSymbol') return code.replace(/\B[A-Z]/g, ' $&').toLowerCase();
  if (/^\w/.test(token)) return 'a word that is not true, false or null must stand in double quotes';
  if (token.startsWith('```')) return 'this is the fence of a Markdown code block. Remove it, and the one at the end';
  const point = token.codePointAt(0) ?? 0;
  const character = `${quote(String.fromCodePoint(point))} (U+${point.toString(16).toUpperCase().padStart(4, '0')})`;
  return `unexpected ${character}. JSON takes plain spaces, and names and texts in straight double quotes`;
}

function repeatedKey({ type, children = [] }: Node): Node | undefined {
  const seen = new Set<unknown>();
  for (const child of children) {
    const key = type === 'object' ? child.children?.[0] : undefined;
    if (key && seen.has(key.value)) return key;
    seen.add(key?.value);
    const inner = repeatedKey(child);
    if (inner) return inner;
  }
  return undefined;
}
