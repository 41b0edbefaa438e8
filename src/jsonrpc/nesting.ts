const QUOTE = 0x22;
const BACKSLASH = 0x5c;
/** With this bit set, a square bracket is the curly one. */
const CURLY = 0x20;
const OPENING = 0x7b;
const CLOSING = 0x7d;

/** Whether a message, or any in a batch, has more levels than this. It builds nothing, and leaps over strings. */
export function nestsDeeperThan(text: string, levels: number): boolean {
  let depth = /^\s*\[/.test(text) ? -1 : 0;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    if (unit === QUOTE) index = endOfString(text, index);
    else if ((unit | CURLY) === CLOSING) depth--;
    else if ((unit | CURLY) === OPENING && ++depth > levels) return true;
  }
  return false;
}

/** The index of the quote that closes the string which opens at `start`. */
export function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}
