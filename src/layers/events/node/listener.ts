import type { IncomingMessage, ServerResponse } from 'node:http';
import type { WebhookReceiver } from '../client/receiver.ts';

/** Serves a receiver on `node:http` or Express. No body parser may run before it, since signatures cover the raw bytes. */
export function webhookListener(
  receiver: WebhookReceiver,
): (request: IncomingMessage, response: ServerResponse) => void {
  return async (request, response) => {
    if (request.readableEnded) {
      response.writeHead(500).end('The body has been read already. Mount webhookListener before any body parser');
      return;
    }
    const { status, body } = await receiver.receive({
      method: request.method,
      url: request.url ?? '',
      header: (name) => request.headers[name] as string | undefined,
      body: (maxBytes) => readBody(request, maxBytes),
    });
    if (body) response.setHeader('content-type', 'application/json');
    if (!request.complete) response.setHeader('connection', 'close');
    response.statusCode = status;
    response.end(body);
  };
}

function readBody(request: IncomingMessage, maxBytes: number): Promise<Uint8Array> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBytes) chunks.push(chunk);
      else reject(new RangeError('The body is too large'));
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
    request.on('error', reject);
  });
}
