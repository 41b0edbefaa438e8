// mcp-keel/web: HTTP and message ports on Web standards, for both roles.
export type { HttpTarget } from '../http/client/target.ts';
export type { HttpLimits, HttpOptions } from '../http/server/options.ts';
export { memorySessions } from '../http/sessions/memory-sessions.ts';
export { memoryStreams } from '../http/sessions/memory-streams.ts';
export { connect, transportTo } from './connect.ts';
export { createFetchHandler, type FetchHandler, FetchIo } from './fetch-handler.ts';
export { type Port, portTransport, servePort } from './message-port.ts';
