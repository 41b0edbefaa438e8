// Runs server-everything in the mode that the first argument names. It has no option for its address, and would listen
// on every interface at a fixed port, so it is given a free port on loopback instead.
import { Server } from 'node:http';

const { listen } = Server.prototype;
Server.prototype.listen = function listenOnLoopback() {
  const path = process.argv[2] === 'sse' ? 'sse' : 'mcp';
  return listen.call(this, 0, '127.0.0.1', () => console.log(`http://127.0.0.1:${this.address().port}/${path}`));
};

await import('@modelcontextprotocol/server-everything/dist/index.js');
