// Shows content blocks and resources. They come from a server, so any field may be missing.
import type { JsonObject } from '../../core.ts';
import { isObject, printable } from '../../extend.ts';
import { counted, isRedirectedToFile, note, oneLine } from './terminal.ts';

/** A block's text, or a line that stands for it. */
export function describeBlock(block: unknown): string {
  if (!isObject(block)) return oneLine(block);
  if (block.type === 'text' && typeof block.text === 'string') return block.text;
  if (block.type === 'resource' && isObject(block.resource)) return describeContents(block.resource);
  if (block.type === 'resource_link') return `[link: ${oneLine(block.uri)}]`;
  return typeof block.data === 'string' ? describeBytes(block.type, block.mimeType, block.data) : oneLine(block);
}

function describeContents({ text, blob, uri, mimeType }: JsonObject): string {
  return typeof text === 'string' ? text : describeBytes(uri, mimeType, typeof blob === 'string' ? blob : '');
}

function describeBytes(what: unknown, mimeType: unknown, base64: string): string {
  const size = counted(Buffer.byteLength(base64, 'base64'), 'byte');
  return `[${oneLine(what)}: ${mimeType ? `${oneLine(mimeType)}, ` : ''}${size}]`;
}

/** Escapes control characters, but not CRLF. Piped output is escaped too, since it often ends up on a terminal. */
function escaped(text: string): string {
  return text.split('\r\n').map(printable).join('\r\n');
}

/** Writes a server's text to stdout, as whole lines. `forExact` says how to get it unchanged. */
export function writeText(text: string, forExact = 'pass --json'): void {
  const safe = escaped(text);
  process.stdout.write(text.endsWith('\n') ? safe : `${safe}\n`);
  if (safe !== text) note(`Control characters are shown as escapes. For the exact text, ${forExact}`, 'dim');
}

/** Writes a resource to stdout: byte for byte to a file or with `--raw`, and otherwise as safe text. */
export function writeContents(contents: readonly unknown[], isRaw: boolean): void {
  const parts = contents.filter(isObject);
  if (isRedirectedToFile() || (isRaw && !process.stdout.isTTY)) {
    if (parts.length > 1)
      note(`The resource has ${parts.length} parts, which are joined. --json keeps them apart`, 'dim');
    for (const { text, blob } of parts) {
      process.stdout.write(typeof text === 'string' ? text : Buffer.from(`${blob ?? ''}`, 'base64'));
    }
    return;
  }
  const forExact = 'redirect the output to a file, or pipe it with --raw';
  for (const part of parts) {
    if (parts.length > 1) note(oneLine(part.uri), 'bold');
    writeText(describeContents(part), forExact);
  }
  if (parts.some(({ text }) => typeof text !== 'string')) note(`For the bytes, ${forExact}`, 'dim');
}
