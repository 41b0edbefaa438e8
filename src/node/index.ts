// mcp-keel/node: stdio, byte streams and HTTP on Node, for both roles.
export { connect, type Target, transportTo } from './connect.ts';
export { type Serving, type StreamOptions, type Streams, serveStdio, serveStream } from './serve-stream.ts';
export type { StdioTarget } from './stdio-transport.ts';
export type { StreamTarget } from './stream-transport.ts';
