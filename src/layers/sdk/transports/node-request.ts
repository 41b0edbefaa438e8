import type { IncomingMessage, ServerResponse } from 'node:http';
import type { TLSSocket } from 'node:tls';
import type { HttpIo } from '../../../core.ts';
import { NodeIo } from '../../../node/index.ts';
import type { AuthInfo, MessageExtraInfo, RequestInfo } from '../wire/messages.ts';

export type NodeRequest = IncomingMessage & { auth?: AuthInfo };

/** How long a finished response may lie unread. */
export const PATIENCE = 30_000;

export function nodeIo(request: NodeRequest, response: ServerResponse, parsedBody: unknown): HttpIo {
  return new NodeIo(request, response, parsedBody, PATIENCE);
}

/** What handlers may learn of a request of `node:http`. Few ask, so each part is made when it is read. */
export class NodeRequestInfo implements MessageExtraInfo {
  readonly authInfo: AuthInfo | undefined;
  readonly #native: NodeRequest;
  #request: Request | undefined;

  constructor(native: NodeRequest) {
    this.authInfo = native.auth;
    this.#native = native;
  }

  get requestInfo(): RequestInfo {
    return { headers: this.#native.headers, url: this.#url };
  }

  /** It has no body, which the engine reads. */
  get request(): Request {
    const { method, headers } = this.#native;
    const named = Object.entries(headers).filter(([name]) => !name.startsWith(':'));
    this.#request ??= new Request(this.#url, { method, headers: named.map(([name, value]) => [name, `${value}`]) });
    return this.#request;
  }

  get #url(): URL {
    const { socket, headers, url = '/' } = this.#native;
    const scheme = (socket as TLSSocket).encrypted ? 'https' : 'http';
    const stated = `${scheme}://${headers.host}`;
    const base = new URL(URL.canParse(stated) ? stated : `${scheme}://localhost`);
    return new URL(`${scheme}://${base.host}${url.startsWith('/') ? url : '/'}`);
  }
}
