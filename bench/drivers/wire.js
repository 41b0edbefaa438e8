// The drivers hold bytes in Latin-1 strings, one character a byte: cheap to cut and compare, and never decoded twice.

const isAscii = (text) => Buffer.byteLength(text) === text.length;

export const toBytes = (text) => (isAscii(text) ? text : Buffer.from(text).toString('latin1'));
export const fromBytes = (bytes) => (isAscii(bytes) ? bytes : Buffer.from(bytes, 'latin1').toString());

/**
 * Returns a function that takes the bytes of an HTTP/1.1 connection, in either direction.
 * `onMessage(head, body)` gets each whole message. With `onPiece(head, bytes)`, bodies go there as they arrive.
 */
export function parseHttp({ onMessage, onPiece }) {
  let unread = '';
  let head;
  let body = '';
  let chunked = false;
  let remaining = 0;

  function finish() {
    const message = [head, body];
    head = undefined;
    body = '';
    onMessage(...message);
  }

  return (bytes) => {
    const input = unread + bytes;
    let at = 0;
    while (at < input.length) {
      if (head === undefined) {
        const end = input.indexOf('\r\n\r\n', at);
        if (end === -1) break;
        head = input.slice(at, end);
        at = end + 4;
        remaining = Number(/\ncontent-length: *(\d+)/i.exec(head)?.[1] ?? 0);
        chunked = remaining === 0 && /\ntransfer-encoding: *chunked/i.test(head);
        if (remaining === 0 && !chunked) finish();
      } else if (remaining > 0) {
        const piece = input.slice(at, at + remaining);
        at += piece.length;
        remaining -= piece.length;
        if (onPiece) onPiece(head, piece);
        else body += piece;
        if (remaining === 0 && !chunked) finish();
      } else {
        // A chunk's size line. Starting two bytes in skips the line end that closes the chunk before it.
        const end = input.indexOf('\n', at + 2);
        if (end === -1) break;
        const size = Number.parseInt(input.slice(at, end), 16);
        if (size === 0 && input.length < end + 3) break;
        at = size === 0 ? end + 3 : end + 1;
        remaining = size;
        if (size === 0) finish();
      }
    }
    unread = input.slice(at);
  };
}
