// All that the command prints goes through here, so that a server's text stays text.
import { fstatSync } from 'node:fs';
import { styleText } from 'node:util';
import { printable, stringifyExact } from '../../extend.ts';

/** The styles in use. They show only on a terminal, and not with `NO_COLOR`. */
export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow';

let hasStatus = false;

/** Makes text safe, and then styles it for stdout. */
export function styled(style: Style | undefined, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return style && stream.isTTY ? styleText(style, printable(text), { stream }) : printable(text);
}

/** Any value as one line, cut to a length. */
export function oneLine(value: unknown, maxLength = Infinity): string {
  const whole = typeof value === 'string' ? value : (stringifyExact(value) ?? '');
  const text = printable(whole.replace(/[\t\n\r]+/g, ' ').trim());
  return text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text;
}

/** Replaces the last line of stderr, on a terminal. An empty text takes it away. */
export function showStatus(text: string): void {
  const { stderr } = process;
  if (!stderr.isTTY || process.env.TERM === 'dumb' || (text === '' && !hasStatus)) return;
  // Wrapping is off meanwhile, since a line that wrapped could not be drawn over.
  stderr.write(`\r\x1b[K\x1b[?7l${oneLine(text, (stderr.columns || 80) - 1)}\x1b[?7h`);
  hasStatus = text !== '';
}

/** Writes to stderr. */
export function note(text: string, style?: Style, end = '\n'): void {
  showStatus('');
  process.stderr.write(styled(style, text, process.stderr) + end);
}

/** Writes lines to stdout. They come from `styled`, `oneLine` or `table`, or hold nothing of a peer's. */
export function print(...lines: string[]): void {
  showStatus('');
  process.stdout.write(`${lines.join('\n')}\n`);
}

/** JSON that is safe for a terminal. Control characters occur only in strings, where an escape means the same. */
export function jsonLine(value: unknown, indent?: number): string {
  return `${printable(stringifyExact(value, indent))}\n`;
}

/** Writes a result to stdout as JSON. */
export function printJson(value: unknown): void {
  showStatus('');
  process.stdout.write(jsonLine(value, 2));
}

/** Whether stdout is a file, where no terminal can be at the other end. */
export function isRedirectedToFile(): boolean {
  return fstatSync(process.stdout.fd).isFile();
}

/** A cell that is longer than this does not widen its column. */
const WIDEST_COLUMN = 60;

/** Lines up rows of cells. The columns from `firstNumeric` on are aligned to the right. */
export function table(rows: readonly (readonly unknown[])[], firstNumeric = Infinity): string {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell)));
  const widths: number[] = [];
  for (const row of cells) {
    row.forEach(({ length }, column) => {
      widths[column] = Math.max(widths[column] ?? 0, length > WIDEST_COLUMN ? 0 : length);
    });
  }
  const pad = (cell: string, column: number) =>
    cell[column < firstNumeric ? 'padEnd' : 'padStart'](widths[column] as number);
  return cells.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** A number for a table: three significant digits, or from 100 up a whole number. */
export function figure(value: number | undefined): string {
  if (value === undefined) return '-';
  return value.toLocaleString('en-US', value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

/** "1 tool", "2 tools". */
export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Says where the command is listening. */
export function announce(url: string, asJson: boolean): void {
  if (asJson) process.stderr.write(jsonLine({ type: 'listening', url }));
  else note(`Listening at ${url}`);
}
