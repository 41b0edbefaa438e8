// mcp-keel/sdk: the server side of the official SDK's v1, on this engine. Each of its module paths leads here.

// What the signatures above are made of. The SDK has no names for these.
export type { LogParams, ProtocolServerOptions, SingleSampleResult } from './protocol-server.ts';
export type { Arguments, Callback, ToolResult } from './registry/high-level-server.ts';
export type { PromptConfig, RegisteredPrompt } from './registry/prompts.ts';
export type { ResourceTemplate as AnyResourceTemplate } from './registry/resource-template.ts';
export type {
  ReadResource,
  ReadTemplate,
  RegisteredResource as AnyRegisteredResource,
  RegisteredResourceTemplate as AnyRegisteredResourceTemplate,
  ResourceMetadata as AnyResourceMetadata,
} from './registry/resources.ts';
export type { RegisteredTool, ToolConfig } from './registry/tools.ts';
export { UriTemplate, type Variables } from './registry/uri-template.ts';
export { type CompleteCallback, completable, getCompleter, isCompletable } from './schemas/completable.ts';
export type { AnySchema, RawShape, SchemaOutput, ShapeOutput } from './schemas/schema.ts';
export type { RebindingOptions } from './transports/http-checks.ts';
export type { EventStore, StreamableHTTPServerTransportOptions } from './transports/http-transport.ts';
export { InMemoryTransport } from './transports/in-memory.ts';
export { StreamableHTTPServerTransport } from './transports/node-http.ts';
export type { NodeRequest } from './transports/node-request.ts';
export { SSEServerTransport, type SSEServerTransportOptions } from './transports/sse.ts';
export { StdioServerTransport } from './transports/stdio.ts';
export type { RequestHandlerExtra } from './v1/extra.ts';
export * from './v1/mcp-server.ts';
export { Server, type ServerOptions } from './v1/server.ts';
export * from './v1/task-store.ts';
export type { RequestTaskStore } from './v1/tasks.ts';
export type { MessageSchema } from './wire/message-schemas.ts';
export type { AuthInfo, RequestOptions, Transport, TransportSendOptions } from './wire/messages.ts';
