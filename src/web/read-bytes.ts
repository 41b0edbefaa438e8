/** A body of a stated length up to this is read in one step, which runtimes do much faster than through a stream. */
const ONE_STEP_BYTES = 65_536;

/** Reads a whole body. `grow` is told of each chunk; once it says false, reading stops and the result is `undefined`. */
export async function readBytes(
  message: Request | Response,
  grow: (bytes: number) => boolean,
): Promise<Uint8Array | undefined> {
  const { headers } = message;
  const length = Number(headers.get('content-length'));
  const isShort =
    length > 0 && length <= ONE_STEP_BYTES && !headers.has('transfer-encoding') && !headers.has('content-encoding');
  // Some implementations of `fetch`, as in React Native, give no stream.
  if (isShort || !message.body?.getReader) {
    const whole = new Uint8Array(await message.arrayBuffer());
    return isShort || grow(whole.length) ? whole : undefined;
  }
  const reader = message.body.getReader();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    if (!grow(chunk.value.byteLength)) {
      reader.releaseLock();
      return undefined;
    }
    chunks.push(chunk.value);
    size += chunk.value.byteLength;
  }
  const bytes = new Uint8Array(size);
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.byteLength;
  }
  return bytes;
}
