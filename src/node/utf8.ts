// Long text to and from UTF-8. Node's own decoders are slow on text beyond ASCII: `transcode` reads a page of source three times as fast, and
// Chinese six times. Bun's and Deno's decoders need no help.

/** Below this, the extra steps cost more than they save. */
const SHORTEST = 1024;
const FIRST_BYTE_OF_BOM = 0xef;

/** The text of some bytes, or `undefined` where an ordinary decoder should read them. */
export function transcoded(bytes: Buffer): string | undefined {
  if (bytes.length < SHORTEST || bytes[0] === FIRST_BYTE_OF_BOM) return undefined;
  if (process.versions.bun || process.versions.deno) return undefined;
  // Not imported, since this file is bundled with code that runs in browsers.
  const { isAscii, isUtf8, transcode } = process.getBuiltinModule('node:buffer');
  return isAscii(bytes) || !isUtf8(bytes) ? undefined : transcode(bytes, 'utf8', 'utf16le').toString('utf16le');
}

/** Decodes the chunks of one stream. A character may be split between two of them. */
export class Utf8Decoder {
  readonly #decoder = new (process.getBuiltinModule('node:string_decoder').StringDecoder)();

  write(chunk: Buffer | string): string {
    const text = typeof chunk === 'string' ? chunk : transcoded(chunk);
    return text === undefined ? this.#decoder.write(chunk) : this.#decoder.end() + text;
  }
}

const SCRATCH_BYTES = 786_432;

let scratch: Buffer | undefined;

/** `Buffer.from` goes over text twice, to measure it and to encode it. With room to spare, once is enough. */
export function utf8Of(text: string): Buffer {
  if (text.length * 3 > SCRATCH_BYTES) return Buffer.from(text);
  scratch ??= Buffer.allocUnsafeSlow(SCRATCH_BYTES);
  return Buffer.from(scratch.subarray(0, scratch.write(text)));
}
