import type { Transport } from '../client/transport.ts';
import type { McpError } from '../protocol/errors.ts';
import { connectionError } from '../protocol/errors.ts';
import type { BaseServer } from '../server/base-server.ts';
import { type AttachOptions, type Link, linkTo } from '../server/link.ts';

/** One end of a `MessageChannel`, or a worker. Messages cross it as JSON text. */
export interface Port {
  postMessage(message: unknown): void;
  addEventListener(type: string, listener: (event: never) => void): void;
  removeEventListener(type: string, listener: (event: never) => void): void;
  start?(): void;
}

/** Sent last by either side, since browsers tell a port nothing when its other end closes. */
const GOODBYE = null;

/** Listens on a port. Returns a function that says goodbye and stops. The port itself stays its owner's to close. */
function bind(port: Port, link: { receive(text: string): void; abort(reason: McpError): void }): () => void {
  const onClose = () => link.abort(connectionError('The other end of the port has closed'));
  const onMessage = ({ data }: { data: unknown }): void => {
    if (typeof data === 'string') link.receive(data);
    else if (data === GOODBYE) onClose();
  };
  port.addEventListener('message', onMessage);
  port.addEventListener('close', onClose);
  port.start?.();
  return () => {
    port.removeEventListener('message', onMessage);
    port.removeEventListener('close', onClose);
    port.postMessage(GOODBYE);
  };
}

/**
 * Serves one peer over a `MessagePort`, as in a worker or an iframe.
 *
 * @example servePort(server, event.ports[0]);
 */
export function servePort<Context>(server: BaseServer<Context>, port: Port, options?: AttachOptions<Context>): Link {
  const link = linkTo(server, (text) => port.postMessage(text), options);
  link.closed.then(bind(port, link)).catch((error) => server.report(error));
  return link;
}

/**
 * The transport to a server at the other end of a `MessagePort`.
 *
 * @example const client = await new Client(info).connect(portTransport(channel.port1));
 */
export function portTransport(port: Port): Transport {
  return { open: (receiver) => ({ send: (text) => port.postMessage(text), close: bind(port, receiver) }) };
}
