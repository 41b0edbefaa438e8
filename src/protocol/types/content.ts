import type { JsonObject } from '../../jsonrpc/messages.ts';
import type { Described, Open } from './common.ts';

/** Whom a message is from, or content is for. */
export type Role = 'user' | 'assistant';

/** Hints on whom content is for and how much it matters, from 0 to 1. */
export interface Annotations {
  audience?: readonly Role[];
  priority?: number;
  lastModified?: string;
}

interface Block extends Open {
  annotations?: Annotations;
}

/** A block of text. */
export interface TextContent extends Block {
  type: 'text';
  text: string;
}

/** A picture. */
export interface ImageContent extends Block {
  type: 'image';
  /** Base64. */
  data: string;
  mimeType: string;
}

/** A sound. A peer on 2024-11-05 gets a note in its place. */
export interface AudioContent extends Block {
  type: 'audio';
  /** Base64. */
  data: string;
  mimeType: string;
}

/** A resource as it is listed. */
export interface Resource extends Described {
  uri: string;
  mimeType?: string;
  size?: number;
  annotations?: Annotations;
}

/** A pointer to a resource. A peer before 2025-06-18 gets it as text. */
export interface ResourceLink extends Resource {
  type: 'resource_link';
}

/** A resource's text, or its bytes as Base64 in `blob`. */
export type ResourceContents = Open & { uri: string; mimeType?: string } & (
    | { text: string; blob?: undefined }
    | { blob: string; text?: undefined }
  );

/** A resource's contents, inside a result or a prompt. */
export interface EmbeddedResource extends Block {
  type: 'resource';
  resource: ResourceContents;
}

/** One piece of a tool's result or of a prompt. */
export type ContentBlock = TextContent | ImageContent | AudioContent | ResourceLink | EmbeddedResource;

/** A model's wish to call a tool, in sampling. */
export interface ToolUseContent extends Open {
  type: 'tool_use';
  id: string;
  name: string;
  input: JsonObject;
}

/** The answer to a {@link ToolUseContent}. */
export interface ToolResultContent extends Open {
  type: 'tool_result';
  toolUseId: string;
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
}

/** One piece of a message to or from a model. */
export type SamplingContent = TextContent | ImageContent | AudioContent | ToolUseContent | ToolResultContent;
