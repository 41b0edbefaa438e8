import type { JsonObject } from '../../jsonrpc/messages.ts';
import type { Described, Open } from './common.ts';

export type Role = 'user' | 'assistant';

export interface Annotations {
  audience?: readonly Role[];
  priority?: number;
  lastModified?: string;
}

interface Block extends Open {
  annotations?: Annotations;
}

export interface TextContent extends Block {
  type: 'text';
  text: string;
}

export interface ImageContent extends Block {
  type: 'image';
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface AudioContent extends Block {
  type: 'audio';
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface Resource extends Described {
  uri: string;
  mimeType?: string;
  size?: number;
  annotations?: Annotations;
}

export interface ResourceLink extends Resource {
  type: 'resource_link';
}

/** A resource's text, or its bytes as Base64 in `blob`. */
export type ResourceContents = Open & { uri: string; mimeType?: string } & (
    | { text: string; blob?: undefined }
    | { blob: string; text?: undefined }
  );

export interface EmbeddedResource extends Block {
  type: 'resource';
  resource: ResourceContents;
}

/** One piece of a tool's result or of a prompt. */
export type ContentBlock = TextContent | ImageContent | AudioContent | ResourceLink | EmbeddedResource;

export interface ToolUseContent extends Open {
  type: 'tool_use';
  id: string;
  name: string;
  input: JsonObject;
}

export interface ToolResultContent extends Open {
  type: 'tool_result';
  toolUseId: string;
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
}

/** One piece of a message to or from a model. */
export type SamplingContent = TextContent | ImageContent | AudioContent | ToolUseContent | ToolResultContent;
