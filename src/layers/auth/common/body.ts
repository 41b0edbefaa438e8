/** Reads the body of a request or response. Throws as soon as it is too large. */
export async function readBytes(message: Request | Response, maxBytes: number): Promise<Uint8Array> {
  let size = 0;
  const limiter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      size += chunk.length;
      if (size > maxBytes) throw new RangeError(`the body is over the limit of ${maxBytes} bytes`);
      controller.enqueue(chunk);
    },
  });
  // Some implementations of fetch give a response no stream.
  const stream = message.body ?? new Response(await message.text()).body;
  return new Uint8Array(await new Response(stream?.pipeThrough(limiter)).arrayBuffer());
}

export async function readText(message: Request | Response, maxBytes: number): Promise<string> {
  return new TextDecoder().decode(await readBytes(message, maxBytes));
}
