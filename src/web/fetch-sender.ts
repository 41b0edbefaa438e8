import { noop } from '../engine/maybe.ts';
import type { HttpSender, ResponseSink } from '../http/client/sender.ts';
import { readBytes } from './read-bytes.ts';

/** How Node and Bun say that no connection was ever made: a failure to dial, a refused certificate, a forbidden port. */
const NEVER_CONNECTED =
  /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ConnectionRefused|\w*CERT\w*|UNABLE_TO_VERIFY_\w+|bad port)$/;

export function fetchSender(custom?: typeof fetch): HttpSender {
  // Browsers refuse a `fetch` that is called as a method of something else.
  const send = ((input, init) => (custom ?? fetch)(input, init)) as typeof fetch;
  return {
    fetch: send,
    send(url, method, headers, body, sink) {
      const controller = new AbortController();
      const { signal } = controller;
      const request = async () =>
        relay(await send(url.href, { method, headers, body, signal, redirect: 'manual' }), sink, signal);
      request().catch((error) => {
        if (!signal.aborted)
          sink.fail(error, !NEVER_CONNECTED.test(error?.cause?.code ?? error?.code ?? error?.cause?.message));
      });
      return () => controller.abort();
    },
  };
}

async function relay(response: Response, sink: ResponseSink, signal: AbortSignal): Promise<void> {
  if (response.type === 'opaqueredirect')
    throw new Error('it redirects, and a browser does not say where. Use the final URL');
  const isStream = !signal.aborted && sink.head(response.status, (name) => readHeader(response.headers, name));
  if (isStream && response.body?.getReader) await relayStream(response, sink, signal);
  else {
    const bytes = signal.aborted ? undefined : await readBytes(response, (length) => sink.grow(length));
    // A `fetch` of the user's may not heed the signal.
    if (bytes === undefined) await response.body?.cancel?.();
    else if (!signal.aborted) sink.text(new TextDecoder().decode(bytes));
  }
  if (!signal.aborted) sink.end();
}

function readHeader(headers: Headers, name: string): string | undefined {
  return (name === 'set-cookie' ? headers.getSetCookie?.().join('\n') : headers.get(name)) ?? undefined;
}

async function relayStream(response: Response, sink: ResponseSink, signal: AbortSignal): Promise<void> {
  const reader = response.body?.getReader();
  const cancel = () => reader?.cancel().catch(noop);
  if (signal.aborted) return cancel();
  signal.addEventListener('abort', cancel);
  const decoder = new TextDecoder();
  for (let chunk = await reader?.read(); chunk && !chunk.done && !signal.aborted; chunk = await reader?.read()) {
    sink.text(decoder.decode(chunk.value, { stream: true }));
  }
}
