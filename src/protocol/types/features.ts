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

export interface Tool extends Described {
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
  annotations?: ToolAnnotations;
}

export interface ListToolsResult extends Page {
  tools: Tool[];
}

export interface CallToolParams extends Open {
  name: string;
  arguments?: JsonObject;
}

export interface CallToolResult extends Open {
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
}

export interface ResourceTemplate extends Described {
  uriTemplate: string;
  mimeType?: string;
  annotations?: Annotations;
}

export interface ListResourcesResult extends Page {
  resources: Resource[];
}

export interface ListResourceTemplatesResult extends Page {
  resourceTemplates: ResourceTemplate[];
}

export interface ReadResourceParams extends Open {
  uri: string;
}

export interface ReadResourceResult extends Open, CacheHints {
  contents: ResourceContents[];
}

export interface PromptArgument extends Open {
  name: string;
  title?: string;
  description?: string;
  required?: boolean;
}

export interface Prompt extends Described {
  arguments?: readonly PromptArgument[];
}

export interface ListPromptsResult extends Page {
  prompts: Prompt[];
}

export interface GetPromptParams extends Open {
  name: string;
  arguments?: Record<string, string>;
}

export interface PromptMessage extends Open {
  role: Role;
  content: ContentBlock;
}

export interface GetPromptResult extends Open {
  description?: string;
  messages: PromptMessage[];
}

export interface CompleteParams extends Open {
  ref: { type: 'ref/prompt'; name: string } | { type: 'ref/resource'; uri: string };
  argument: { name: string; value: string };
  context?: { arguments?: Record<string, string> };
}

export interface CompleteResult extends Open {
  completion: { values: string[]; total?: number; hasMore?: boolean };
}
