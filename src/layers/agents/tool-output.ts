import type { CallToolResult, ContentBlock, ImageContent } from '../../core.ts';
import { stringifyExact } from '../../extend.ts';

/** What a model is to see of a tool's result. */
export interface ToolOutput {
  /** All that can be read as text. Each binary block is named in brackets, so that no Base64 fills the context. */
  readonly text: string;
  readonly images: readonly ImageContent[];
  /** The result as it came. */
  readonly result: CallToolResult;
}

export function outputOf(result: CallToolResult): ToolOutput {
  const { content, structuredContent } = result;
  const lines = content.map(textOf);
  // A server should repeat its structured result as text, but not all do.
  if (structuredContent !== undefined && !content.some((block) => block?.type === 'text')) {
    lines.push(stringifyExact(structuredContent));
  }
  const images = content.filter((block): block is ImageContent => block?.type === 'image');
  return { text: lines.join('\n'), images, result };
}

/** A block comes from a server, and may be of a kind that is newer than we are. */
function textOf(block: ContentBlock): string {
  if (block?.type === 'text') return block.text;
  if (block?.type === 'resource_link') return `[link: ${block.uri}]`;
  if (block?.type !== 'resource') return `[${block?.type}: ${block?.mimeType ?? 'not shown'}]`;
  return typeof block.resource?.text === 'string' ? block.resource.text : `[resource: ${block.resource?.uri}]`;
}
