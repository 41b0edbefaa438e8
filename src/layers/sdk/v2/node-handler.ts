import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { maxBodyOf, readBody, refuse } from '../transports/http-checks.ts';
import { type NodeRequest, NodeRequestInfo, nodeIo } from '../transports/node-request.ts';
import { ErrorCode } from '../wire/errors.ts';
import { directServer, type McpHttpHandler } from './handler.ts';

export interface ToNodeHandlerOptions {
  onerror?(error: Error): void;
  maxRequestBodySize?: number;
}

export type NodeMcpRequestHandler = (
  request: NodeRequest,
  response: ServerResponse,
  parsedBody?: unknown,
) => Promise<void>;

/** Puts a handler of `createMcpHandler`, or anything else with its `fetch`, on `node:http`. */
export function toNodeHandler(
  handler: Pick<McpHttpHandler, 'fetch'>,
  options: ToNodeHandlerOptions = {},
): NodeMcpRequestHandler {
  const maxBody = maxBodyOf(options);
  return async (request, response, third) => {
    // Express passes `next` in third place.
    const parsedBody = typeof third === 'function' ? undefined : third;
    const io = nodeIo(request, response, parsedBody);
    const info = new NodeRequestInfo(request);
    const serve = directServer(handler.fetch);
    if (serve) return serve(io, info, options.maxRequestBodySize);
    const gone = new AbortController();
    response.on('close', () => response.writableFinished || gone.abort());
    try {
      const hasBody = io.method !== 'GET' && io.method !== 'HEAD';
      const body = hasBody ? await readBody(io, maxBody) : null;
      if (body === undefined) return;
      const asked = new Request(info.request, { body: body as string | null, signal: gone.signal });
      const answer = await handler.fetch(asked, { authInfo: info.authInfo, parsedBody });
      for (const [name, value] of answer.headers) response.appendHeader(name, value);
      response.writeHead(answer.status).flushHeaders();
      await pipeline(answer.body ?? [], response);
    } catch (error) {
      if (gone.signal.aborted) return;
      (options.onerror ?? console.error)(error as Error);
      refuse(io, 500, 'Internal server error', ErrorCode.InternalError);
    }
  };
}
