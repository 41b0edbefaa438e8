import type { HttpIo } from '../../../core.ts';
import { FetchIo } from '../../../web/index.ts';
import type { AuthInfo, MessageExtraInfo } from '../wire/messages.ts';
import { PATIENCE } from './node-request.ts';

export interface HandleRequestOptions {
  parsedBody?: unknown;
  authInfo?: AuthInfo;
}

/** Has `serve` answer a `Request`. */
export function serveWebRequest(
  request: Request,
  { parsedBody, authInfo }: HandleRequestOptions,
  serve: (io: HttpIo, info: MessageExtraInfo) => Promise<void>,
): Promise<Response> {
  const info = {
    authInfo,
    request,
    get requestInfo() {
      return { headers: Object.fromEntries(request.headers), url: new URL(request.url) };
    },
  };
  return new Promise((resolve, reject) =>
    serve(new FetchIo(request, parsedBody, resolve, PATIENCE), info).catch(reject),
  );
}
