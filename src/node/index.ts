// mcp-keel/node: stdio, byte streams and HTTP on Node, for both roles.
export { mirroredHeaders } from '../http/client/mirror.ts';
export type { HttpTarget } from '../http/client/target.ts';
export type { HttpLimits, HttpOptions } from '../http/server/options.ts';
export { memorySessions } from '../http/sessions/memory-sessions.ts';
export { memoryStreams } from '../http/sessions/memory-streams.ts';
export { connect, eventReader, proxyFetch, rawHttp, spawnServer, type Target, transportTo } from './connect.ts';
export { LineStream, type StreamLink } from './line-stream.ts';
export { createNodeHandler, type NodeHandler, NodeIo } from './node-handler.ts';
export type { RawHttp, RawHttpOptions, RawRequest } from './raw-http.ts';
export { type HttpServing, type ServeHttpOptions, serveHttp } from './serve-http.ts';
export { type Serving, type StreamOptions, type Streams, serveStdio, serveStream } from './serve-stream.ts';
export type { ServerProcess, StdioTarget } from './stdio-transport.ts';
export type { StreamTarget } from './stream-transport.ts';
