// `tap --http`: a reverse proxy on loopback, for a host that talks HTTP itself.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { McpError } from '../../../core.ts';
import { type HttpTarget, rawHttp } from '../../../node/index.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { describeFailure, EXIT, portError } from '../../failure.ts';
import { identity } from '../../identity.ts';
import { announce } from '../../terminal/terminal.ts';
import { readMessages } from '../../wire/read-messages.ts';
import { AS_IT_COMES } from '../../wire/wire.ts';
import type { TapLog } from './tap-log.ts';

/** Headers that describe one connection, or how a body is encoded on it. A proxy does not pass them on. */
const OWN_HEADER =
  /^(?:host|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|content-length|accept-encoding)$/;
const LOOPBACK = /^(?:https?:\/\/)?(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?$/i;

/** Serves until it is interrupted. */
export async function tapProxy(target: HttpTarget, port: number, log: TapLog, invocation: Invocation): Promise<number> {
  const { pathname } = new URL(target.url);
  const server = createServer((request, response) => {
    const { host = '', origin = host } = request.headers;
    const refuse = (status: number, why: string) =>
      response.writeHead(status, { 'content-type': 'text/plain' }).end(`${why}\n`);
    // The tap adds credentials, and hides the Host from the server, so it has to keep web pages out itself.
    if (!LOOPBACK.test(host) || !LOOPBACK.test(origin)) return refuse(403, 'The tap serves only this machine');
    if (request.url?.split('?')[0] !== pathname) return refuse(404, `The tap serves ${pathname}`);
    return forward(target, request, response, log).catch((error) => {
      if (response.destroyed) return;
      const { message } = describeFailure(error);
      log.conversation().remark(message);
      if (response.headersSent) response.destroy();
      else refuse(error.kind === 'limit' && error.outcome === 'not-sent' ? 413 : 502, message);
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((cause) => Promise.reject(portError(port, cause)));
  announce(`http://127.0.0.1:${(server.address() as AddressInfo).port}${pathname}`, invocation.json);
  await invocation.interrupted;
  server.close().closeAllConnections();
  return EXIT.ok;
}

async function forward(
  target: HttpTarget,
  request: IncomingMessage,
  response: ServerResponse,
  log: TapLog,
): Promise<void> {
  const gone = new AbortController();
  response.on('close', () => gone.abort());
  const { signal } = gone;
  // Each request gets its own sender, so that one host's cookies never go with another host's requests.
  const http = await rawHttp(target, identity(), AS_IT_COMES);
  const { maxMessageBytes } = http.limits;
  const body = await readBody(request, maxMessageBytes);
  const passed = Object.entries(request.headers).filter(([name]) => !OWN_HEADER.test(name));
  const headers = Object.fromEntries(passed.map(([name, value]) => [name, `${value}`]));
  // Ids are unique only within one POST, since any number of hosts may come.
  const conversation = log.conversation(headers['mcp-protocol-version']);
  if (body) conversation.saw('client', body.toString());

  const method = request.method as string;
  const answer = await http.send({ method, headers, body, signal });
  if (!answer.ok || method !== 'POST') conversation.remark(`${method}: HTTP ${answer.status}`);
  for (const [name, value] of answer.headers) {
    if (!OWN_HEADER.test(name) && name !== 'content-encoding') response.appendHeader(name, value);
  }
  response.writeHead(answer.status).flushHeaders();
  await readMessages(
    answer,
    maxMessageBytes,
    (text) => conversation.saw('server', text),
    async (chunk) => response.write(chunk) || once(response, 'drain', { signal }),
  );
  response.end();
}

async function readBody(request: IncomingMessage, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > maxBytes) throw new McpError('limit', 'not-sent', `A message is over ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return size > 0 ? Buffer.concat(chunks) : undefined;
}
