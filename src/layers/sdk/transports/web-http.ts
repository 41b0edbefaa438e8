import { HttpTransport } from './http-transport.ts';
import { type HandleRequestOptions, serveWebRequest } from './web-request.ts';

export type {
  EventStore,
  StreamableHTTPServerTransportOptions as WebStandardStreamableHTTPServerTransportOptions,
} from './http-transport.ts';
export type { HandleRequestOptions };

/** Streamable HTTP wherever a `Request` is turned into a `Response`. */
export class WebStandardStreamableHTTPServerTransport extends HttpTransport {
  handleRequest(request: Request, options: HandleRequestOptions = {}): Promise<Response> {
    return serveWebRequest(request, options, (io, info) => this.serve(io, info));
  }
}
