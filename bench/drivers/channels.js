// A channel carries messages between the raw client and a server:
//   frame(message, length) gives the bytes that go before and after a message of that length,
//   send(bytes) and subscribe(bytes) write a framed message, rest() ends a round, close() ends all,
//   and it calls its own onMessage(bytes) and onError(error), which the raw client sets.
import { connect } from 'node:net';
import { splitLines } from '../harness/lines.js';
import { parseHttp } from './wire.js';

/** Writing in parts lets the server work on one while the driver reads the answers to another. */
const WRITE_BATCH = 64;

/** Lines over a pair of streams. */
export function pipeChannel(readable, writable) {
  let output = '';
  let queued = 0;
  let reading = false;
  function flush() {
    if (queued > 0) writable.write(output, 'latin1');
    output = '';
    queued = 0;
  }
  function send(bytes) {
    output += bytes;
    if (++queued === WRITE_BATCH || !reading) flush();
  }
  const channel = { frame: () => ['', '\n'], send, subscribe: send, rest() {}, close() {} };
  const push = splitLines((line) => channel.onMessage(line));
  readable.on('data', (chunk) => {
    reading = true;
    push(chunk.toString('latin1'));
    reading = false;
    flush();
  });
  readable.on('end', () => channel.onError(new Error('The server closed its output')));
  writable.on('error', (error) => channel.onError(error));
  return channel;
}

/** Function calls within one process, for ASCII messages. `attach(send)` resolves to the server's `receive`. */
export async function directChannel(attach) {
  let queue = [];
  let turns = 0;
  function drain() {
    const batch = queue;
    queue = [];
    for (const text of batch) receive(text);
  }
  // Queued, because a server may answer inside `receive`. Now and then the event loop gets a turn too.
  function send(text) {
    if (queue.push(text) === 1) (++turns % 64 === 0 ? setImmediate : queueMicrotask)(drain);
  }
  const channel = { frame: () => ['', ''], send, subscribe: send, rest() {}, close() {} };
  const receive = await attach((text) => channel.onMessage(text));
  return channel;
}

/** Streamable HTTP on raw keep-alive sockets, one request at a time on each. `headers` go on every request. */
export function httpChannel(url, headers = {}) {
  const { hostname, port, host, pathname } = new URL(url);
  const sockets = new Set();
  const idle = [];

  const readEvents = () =>
    splitLines((line) => {
      const data = line.startsWith('data:') && line.slice(5).trim();
      if (data) channel.onMessage(data);
    });
  const pushEvents = readEvents();

  function open(handlers) {
    const socket = connect({ host: hostname, port, noDelay: true });
    const push = parseHttp(handlers);
    sockets.add(socket);
    socket.on('data', (chunk) => push(chunk.toString('latin1')));
    socket.on('error', (error) => channel.onError(error));
    socket.on('end', () => channel.onError(new Error('The server closed a connection')));
    return socket;
  }

  function deliver(head, body) {
    if (head.startsWith('202', 9)) channel.onAccepted?.();
    else if (!head.startsWith('200', 9)) channel.onError(new Error(`${head.split('\r')[0]}: ${body.slice(0, 300)}`));
    else if (head.includes('text/event-stream')) pushEvents(body);
    else channel.onMessage(body);
  }

  function openForCalls() {
    const socket = open({
      onMessage(head, body) {
        idle.push(socket);
        channel.lastHead = head;
        deliver(head, body);
      },
    });
    return socket;
  }

  function drop(socket) {
    sockets.delete(socket);
    socket.destroy();
  }

  const channel = {
    frame({ method, params }, length) {
      const modern = params?._meta?.['io.modelcontextprotocol/protocolVersion'];
      const all = {
        host,
        accept: 'application/json, text/event-stream',
        'content-type': 'application/json',
        'content-length': length,
        ...headers,
        ...channel.session,
        ...(modern && { 'mcp-protocol-version': modern, 'mcp-method': method, 'mcp-name': params.name ?? params.uri }),
      };
      const lines = Object.entries(all).map(([name, value]) => (value === undefined ? '' : `${name}: ${value}\r\n`));
      return [`POST ${pathname} HTTP/1.1\r\n${lines.join('')}\r\n`, ''];
    },
    /** Takes up the session that the latest answer, the one to `initialize`, has opened. */
    join(revision) {
      const id = /\nmcp-session-id: *(\S+)/i.exec(channel.lastHead)?.[1];
      channel.session = { 'mcp-protocol-version': revision, 'mcp-session-id': id };
    },
    send: (bytes) => void (idle.pop() ?? openForCalls()).write(bytes, 'latin1'),
    subscribe(bytes) {
      const push = readEvents();
      open({
        onPiece: (head, piece) => (head.includes('text/event-stream') ? push(piece) : deliver(head, piece)),
        onMessage: () => channel.onError(new Error('The server ended a subscription')),
      }).write(bytes, 'latin1');
    },
    // Servers close connections that sit idle while other subjects have their turn.
    rest: () => idle.splice(0).forEach(drop),
    close: () => sockets.forEach(drop),
  };
  return channel;
}
