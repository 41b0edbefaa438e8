// mcp-keel/sdk/types.js: the types, errors and message schemas that v1 servers import.
import type * as Engine from '../../core.ts';
import { REVISIONS } from '../../core.ts';
import { hasHandshake } from '../../extend.ts';
import type { LogParams, SingleSampleResult } from './protocol-server.ts';
import type { Task } from './v1/task-store.ts';
import { methodSchema, resultSchema } from './wire/message-schemas.ts';
import type { RequestMeta, Result } from './wire/messages.ts';

export type {
  Annotations,
  AudioContent,
  CallToolParams as CallToolRequestParams,
  CallToolResult,
  ClientCapabilities,
  CompleteResult,
  ContentBlock,
  ElicitFormParams as ElicitRequestFormParams,
  ElicitResult,
  ElicitUrlParams as ElicitRequestURLParams,
  EmbeddedResource,
  GetPromptResult,
  Icon,
  ImageContent,
  Implementation,
  ListPromptsResult,
  ListResourcesResult,
  ListResourceTemplatesResult,
  ListRootsResult,
  ListToolsResult,
  LogLevel as LoggingLevel,
  Progress,
  Prompt,
  PromptArgument,
  PromptMessage,
  ReadResourceResult,
  Resource,
  ResourceContents,
  ResourceLink,
  ResourceTemplate,
  Role,
  Root,
  SampleParams as CreateMessageRequestParams,
  SampleResult as CreateMessageResultWithTools,
  SamplingMessage,
  ServerCapabilities,
  TextContent,
  Tool,
  ToolAnnotations,
} from '../../core.ts';
export { RELATED_TASK_META_KEY } from './v1/tasks.ts';
export { ErrorCode, McpError, UrlElicitationRequiredError } from './wire/errors.ts';
export type {
  JSONRPCErrorResponse,
  JSONRPCErrorResponse as JSONRPCError,
  JSONRPCMessage,
  JSONRPCNotification,
  JSONRPCRequest,
  JSONRPCResponse,
  JSONRPCResultResponse,
  MessageExtraInfo,
  Notification,
  Notification as ServerNotification,
  ProgressToken,
  Request,
  Request as ServerRequest,
  RequestId,
  RequestInfo,
  RequestMeta,
  Result,
  Result as EmptyResult,
  Result as ServerResult,
} from './wire/messages.ts';
export {
  isJSONRPCErrorResponse,
  isJSONRPCErrorResponse as isJSONRPCError,
  isJSONRPCNotification,
  isJSONRPCRequest,
  isJSONRPCResultResponse,
  isJSONRPCResultResponse as isJSONRPCResponse,
} from './wire/messages.ts';
export type { Task };

export const JSONRPC_VERSION = '2.0';
/** The revisions that v1 knows. */
export const SUPPORTED_PROTOCOL_VERSIONS: string[] = /* @__PURE__ */ REVISIONS.filter(hasHandshake);
export const LATEST_PROTOCOL_VERSION = SUPPORTED_PROTOCOL_VERSIONS[0] as string;

type Message<Method, Params = object> = { method: Method; params: Params & { _meta?: RequestMeta } };

export type TextResourceContents = Extract<Engine.ResourceContents, { text: string }>;
export type BlobResourceContents = Extract<Engine.ResourceContents, { blob: string }>;
export type CreateMessageResult = SingleSampleResult;
export type CreateTaskResult = { task: Task };
export type GetTaskResult = Task;
export type InitializeRequest = Message<
  'initialize',
  { protocolVersion: string; capabilities: Engine.ClientCapabilities; clientInfo: Engine.Implementation }
>;
export type PingRequest = Message<'ping'>;
export type ListToolsRequest = Message<'tools/list', Engine.PageParams>;
export type CallToolRequest = Message<'tools/call', Engine.CallToolParams>;
export type ListPromptsRequest = Message<'prompts/list', Engine.PageParams>;
export type GetPromptRequest = Message<'prompts/get', Engine.GetPromptParams>;
export type ListResourcesRequest = Message<'resources/list', Engine.PageParams>;
export type ListResourceTemplatesRequest = Message<'resources/templates/list', Engine.PageParams>;
export type ReadResourceRequest = Message<'resources/read', Engine.ReadResourceParams>;
export type SubscribeRequest = Message<'resources/subscribe', { uri: string }>;
export type UnsubscribeRequest = Message<'resources/unsubscribe', { uri: string }>;
export type CompleteRequest = Message<'completion/complete', Engine.CompleteParams>;
export type SetLevelRequest = Message<'logging/setLevel', { level: Engine.LogLevel }>;
export type CreateMessageRequest = Message<'sampling/createMessage', Engine.SampleParams>;
export type ElicitRequest = Message<'elicitation/create', Engine.ElicitFormParams | Engine.ElicitUrlParams>;
export type InitializedNotification = Message<'notifications/initialized'>;
export type RootsListChangedNotification = Message<'notifications/roots/list_changed'>;
export type LoggingMessageNotification = Message<'notifications/message', LogParams>;
export type ProgressNotification = Message<
  'notifications/progress',
  Engine.Progress & { progressToken: string | number }
>;

export const InitializeRequestSchema = methodSchema<InitializeRequest>('initialize');
export const PingRequestSchema = methodSchema<PingRequest>('ping');
export const ListToolsRequestSchema = methodSchema<ListToolsRequest>('tools/list');
export const CallToolRequestSchema = methodSchema<CallToolRequest>('tools/call');
export const ListPromptsRequestSchema = methodSchema<ListPromptsRequest>('prompts/list');
export const GetPromptRequestSchema = methodSchema<GetPromptRequest>('prompts/get');
export const ListResourcesRequestSchema = methodSchema<ListResourcesRequest>('resources/list');
export const ListResourceTemplatesRequestSchema =
  methodSchema<ListResourceTemplatesRequest>('resources/templates/list');
export const ReadResourceRequestSchema = methodSchema<ReadResourceRequest>('resources/read');
export const SubscribeRequestSchema = methodSchema<SubscribeRequest>('resources/subscribe');
export const UnsubscribeRequestSchema = methodSchema<UnsubscribeRequest>('resources/unsubscribe');
export const CompleteRequestSchema = methodSchema<CompleteRequest>('completion/complete');
export const SetLevelRequestSchema = methodSchema<SetLevelRequest>('logging/setLevel');
export const InitializedNotificationSchema = methodSchema<InitializedNotification>('notifications/initialized');
export const RootsListChangedNotificationSchema = methodSchema<RootsListChangedNotification>(
  'notifications/roots/list_changed',
);

export const ResultSchema = resultSchema<Result>();
export const EmptyResultSchema = ResultSchema;
export const CreateMessageResultSchema = resultSchema<CreateMessageResult>({
  role: 'string',
  model: 'string',
  content: 'object',
});
export const CreateMessageResultWithToolsSchema = resultSchema<Engine.SampleResult>({
  role: 'string',
  model: 'string',
});
export const ElicitResultSchema = resultSchema<Engine.ElicitResult>({ action: 'string' });
export const ListRootsResultSchema = resultSchema<Engine.ListRootsResult>({ roots: 'array' });

export function isInitializeRequest(value: unknown): value is InitializeRequest {
  return InitializeRequestSchema.safeParse(value).success;
}

export function isInitializedNotification(value: unknown): value is InitializedNotification {
  return InitializedNotificationSchema.safeParse(value).success;
}
