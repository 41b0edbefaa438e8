import type { ServerResponse } from 'node:http';
import { HttpTransport } from './http-transport.ts';
import { type NodeRequest, NodeRequestInfo, nodeIo } from './node-request.ts';

/** Streamable HTTP on `node:http`, and in frameworks built on it. */
export class StreamableHTTPServerTransport extends HttpTransport {
  /** Resolves once the response is complete. `parsedBody` is for a framework that has read the body already. */
  handleRequest(request: NodeRequest, response: ServerResponse, parsedBody?: unknown): Promise<void> {
    return this.serve(nodeIo(request, response, parsedBody), new NodeRequestInfo(request));
  }
}
