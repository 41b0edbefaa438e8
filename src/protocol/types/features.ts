import type { JsonObject } from '../../jsonrpc/messages.ts';
import type { JsonSchema } from '../schema.ts';
import type { CacheHints, Described, Open, Page } from './common.ts';
import type { Annotations, ContentBlock, Resource, ResourceContents, Role } from './content.ts';

/** What a server claims about a tool. Claims, not guarantees. */
export interface ToolAnnotations {
  title?: string;
  readOnlyHint?: boolean;
  destructiveHint?: boolean;
  idempotentHint?: boolean;
  openWorldHint?: boolean;
}

/** A tool as it is listed. */
export interface Tool extends Described {
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
  annotations?: ToolAnnotations;
}

/** The result of `tools/list`. */
export interface ListToolsResult extends Page {
  tools: Tool[];
}

/** The params of `tools/call`. */
export interface CallToolParams extends Open {
  name: string;
  arguments?: JsonObject;
}

/** The result of `tools/call`. With `isError`, the content says why the tool failed. */
export interface CallToolResult extends Open {
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
}

/** A family of resources as it is listed, by an RFC 6570 template. */
export interface ResourceTemplate extends Described {
  uriTemplate: string;
  mimeType?: string;
  annotations?: Annotations;
}

/** The result of `resources/list`. */
export interface ListResourcesResult extends Page {
  resources: Resource[];
}

/** The result of `resources/templates/list`. */
export interface ListResourceTemplatesResult extends Page {
  resourceTemplates: ResourceTemplate[];
}

/** The params of `resources/read`. */
export interface ReadResourceParams extends Open {
  uri: string;
}

/** The result of `resources/read`. */
export interface ReadResourceResult extends Open, CacheHints {
  contents: ResourceContents[];
}

/** One argument of a prompt. Its value is always a string. */
export interface PromptArgument extends Open {
  name: string;
  title?: string;
  description?: string;
  required?: boolean;
}

/** A prompt as it is listed. */
export interface Prompt extends Described {
  arguments?: readonly PromptArgument[];
}

/** The result of `prompts/list`. */
export interface ListPromptsResult extends Page {
  prompts: Prompt[];
}

/** The params of `prompts/get`. */
export interface GetPromptParams extends Open {
  name: string;
  arguments?: Record<string, string>;
}

/** One message of a prompt. */
export interface PromptMessage extends Open {
  role: Role;
  content: ContentBlock;
}

/** The result of `prompts/get`. */
export interface GetPromptResult extends Open {
  description?: string;
  messages: PromptMessage[];
}

/** The params of `completion/complete`. `context` holds the arguments that are filled in already. */
export interface CompleteParams extends Open {
  ref: { type: 'ref/prompt'; name: string } | { type: 'ref/resource'; uri: string };
  argument: { name: string; value: string };
  context?: { arguments?: Record<string, string> };
}

/** The result of `completion/complete`: at most 100 values, best first. */
export interface CompleteResult extends Open {
  completion: { values: string[]; total?: number; hasMore?: boolean };
}
