// biome-ignore lint/suspicious/noControlCharactersInRegex: finding them is the point
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** Text that is safe for a log or terminal: control characters other than tab and newline become visible escapes. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A peer's value as a short, single-line literal for an error message. */
export function quote(value: unknown, maxLength = 120): string {
  const text =
    typeof value === 'string' ? value : typeof value === 'bigint' ? `${value}` : (JSON.stringify(value) ?? 'nothing');
  const short = text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;
  return printable(typeof value === 'string' ? JSON.stringify(short) : short);
}

/** Whether text takes more than `maxBytes` in UTF-8. It counts only where the length leaves that open. */
export function exceedsBytes(text: string, maxBytes: number): boolean {
  if (text.length * 3 <= maxBytes) return false;
  let bytes = text.length;
  // Large text is mostly Base64, which a search passes over far faster than the loop.
  if (bytes > maxBytes || !/[\x80-\uffff]/.test(text)) return bytes > maxBytes;
  for (let index = 0; index < text.length && bytes <= maxBytes; index++) {
    const unit = text.charCodeAt(index);
    // Each half of a surrogate pair stands for two bytes.
    if (unit > 0x7f) bytes += unit > 0x7ff && (unit & 0xf800) !== 0xd800 ? 2 : 1;
  }
  return bytes > maxBytes;
}

/** The message of anything that was thrown. */
export function messageOf(exception: unknown): string {
  const { message, code } = (exception ?? {}) as { message?: unknown; code?: unknown };
  return String(message || code || (typeof exception === 'object' ? 'unknown error' : exception));
}
