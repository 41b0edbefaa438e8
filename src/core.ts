// mcp-keel/core: the whole engine on ES2022 alone, with no JSON Schema validator built in.

export type { ClientCall } from './client/call.ts';
export { Client, type ClientLink, type ClientMiddleware, type ListOptions } from './client/client.ts';
export type { CallOptions, ClientOptions, ClientRequest, InputCallbacks } from './client/options.ts';
export type { Change, Subscription } from './client/subscription.ts';
export type { Channel, Receiver, Transport } from './client/transport.ts';
export type { Call } from './engine/call.ts';
export type { EngineOptions, ErrorContext, TraceEvent } from './engine/environment.ts';
export type { Limits } from './engine/limits.ts';
export type { MaybePromise } from './engine/maybe.ts';
export type { Handler, Middleware } from './engine/middleware.ts';
export type { Outgoing, ParentCall, RequestOptions } from './engine/outgoing.ts';
export type { Cipher, Runtime } from './engine/runtime.ts';
export type { AuthorizedRequest, Authorizer, Challenge } from './http/client/authorizer.ts';
export { HttpEndpoint } from './http/server/endpoint.ts';
export type { Guard, HttpAnswer, HttpRequest } from './http/server/guard.ts';
export type { BodySink, HttpIo } from './http/server/io.ts';
export type { HttpLimits, HttpOptions, PublicRoute } from './http/server/options.ts';
export { connectInMemory, inMemory } from './in-memory.ts';
export { type DecodeLimits, decode, encode } from './jsonrpc/codec.ts';
export { RpcError } from './jsonrpc/errors.ts';
export { LineReader, type LineSink } from './jsonrpc/line-reader.ts';
export type * from './jsonrpc/messages.ts';
export type { NumberReader } from './jsonrpc/read-exact.ts';
export type { Caller } from './protocol/caller.ts';
export type { CompiledSchema, ValidatorOption } from './protocol/compile.ts';
export { ErrorCode, type ErrorDetails, type ErrorKind, isMcpError, McpError, type Outcome } from './protocol/errors.ts';
export { defineMethod, type ListName, type Method, type MethodDefinition, type Side } from './protocol/methods.ts';
export type { Availability, Negotiation } from './protocol/negotiation.ts';
export type { ParamHeader } from './protocol/param-headers.ts';
export { REVISIONS, type Revision, type RevisionId } from './protocol/revisions.ts';
export type * from './protocol/schema.ts';
export { ToolError, type ToolFailure, type ToolFault, toolFailure } from './protocol/tool-error.ts';
export * from './protocol/types/index.ts';
export { expandUriTemplate, type TemplateValue } from './protocol/uri-expand.ts';
export { type TemplateParams, type UriParams, UriTemplate } from './protocol/uri-template.ts';
export { type AjvError, type PrecompiledValidate, precompiled, withJsonSchema } from './schema/precompiled.ts';
export { BaseServer, type Feature } from './server/base-server.ts';
export type { Backchannel, ServerCall, Settings } from './server/call.ts';
export type { Subject } from './server/dispatcher.ts';
export type { PromptArguments, PromptDefinition, PromptReturn, Prompts } from './server/features/prompts.ts';
export type { Questions } from './server/features/questions/questions.ts';
export type { Replicas } from './server/features/replicas.ts';
export type {
  ResourceDefinition,
  ResourceReturn,
  ResourceSettings,
  Resources,
  TemplateDefinition,
  TemplateSettings,
} from './server/features/resources.ts';
export type { CompletableSettings, Completer, Registration } from './server/features/settings.ts';
export type { NoStrayKeys } from './server/features/stray-keys.ts';
export type { FilterField, Honoured } from './server/features/subscriptions/listen.ts';
export type { Subscriptions } from './server/features/subscriptions/subscriptions.ts';
export type { Audience, Watcher } from './server/features/subscriptions/topics.ts';
export type { ToolDefinition, ToolReturn, Tools } from './server/features/tools.ts';
export { type AttachOptions, attach, type Link } from './server/link.ts';
export type { ServerOptions } from './server/options.ts';
export type { Bus, SessionFields, SessionStore, SharedState, StreamFollower, StreamStore } from './server/shared.ts';
export { Server } from './server.ts';
