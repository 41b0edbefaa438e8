// Loaded before every server of this suite. It stops a connection to another machine before anything is sent.
import { Socket } from 'node:net';

const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...args) {
  const [options] = args.flat();
  const host = typeof options === 'object' ? options.host : args[1];
  if (typeof host !== 'string' || host === '127.0.0.1' || host === 'localhost') return connect.apply(this, args);
  console.error(`The server tried to reach ${host}`);
  process.exit(99);
};
