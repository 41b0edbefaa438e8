import { McpError } from '../../core.ts';
import { eventReader } from '../../node/index.ts';

/** Reads a response to its end, and calls back with each message. `forward` gets the bytes as they come. */
export async function readMessages(
  response: Response,
  maxBytes: number,
  onMessage: (text: string) => void,
  forward?: (chunk: Uint8Array) => Promise<unknown>,
): Promise<void> {
  const type = response.headers.get('content-type') ?? '';
  const decoder = new TextDecoder();
  let json = '';
  let held = 0;
  const feed = /^text\/event-stream/i.test(type)
    ? await eventReader((text) => {
        held = 0;
        onMessage(text);
      })
    : (text: string) => {
        if (/json/i.test(type)) json += text;
      };
  for await (const chunk of response.body ?? []) {
    held += chunk.length;
    if (held > maxBytes) throw new McpError('limit', 'unknown', `A message is over ${maxBytes} bytes`);
    feed(decoder.decode(chunk, { stream: true }));
    await forward?.(chunk);
  }
  if (json.trim() !== '') onMessage(json.trim());
}
