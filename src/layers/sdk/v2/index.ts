// mcp-keel/sdk/v2: the servers and serving entries of the official SDK's v2, on this engine.
export { completable, isCompletable } from '../schemas/completable.ts';
export { InMemoryTransport } from '../transports/in-memory.ts';
export { StreamableHTTPServerTransport as NodeStreamableHTTPServerTransport } from '../transports/node-http.ts';
export { StdioServerTransport } from '../transports/stdio.ts';
export { WebStandardStreamableHTTPServerTransport } from '../transports/web-http.ts';
export type { FormValidator } from '../wire/answers.ts';
export type { AuthInfo, Transport } from '../wire/messages.ts';
export type { Send, ServerContext } from './context.ts';
export { type ErrorClasses, useErrorClasses } from './error-classes.ts';
export type { ServerEvent, ServerEventBus } from './event-bus.ts';
export { type CreateMcpHandlerOptions, createMcpHandler, type McpHttpHandler } from './handler.ts';
export * from './mcp-server.ts';
export * from './node-handler.ts';
export type { InputRequiredOptions } from './rounds.ts';
export * from './serve-stdio.ts';
export { Server, type ServerOptions } from './server.ts';
