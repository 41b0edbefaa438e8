// Fits what a handler wrote for the newest revision to an older one. Nothing here changes its input.
import { stringifyExact } from '../jsonrpc/exact-number.ts';
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import type { Revision, RevisionId } from './revisions.ts';
import type { ClientCapabilities, CompleteParams } from './types/index.ts';

type Introduced = Readonly<Record<string, RevisionId>>;

/** When each field first appeared on listed things, content blocks and annotations. */
const FIELDS: Introduced = {
  title: '2025-06-18',
  _meta: '2025-06-18',
  outputSchema: '2025-06-18',
  lastModified: '2025-06-18',
  icons: '2025-11-25',
};
const TOOL_FIELDS: Introduced = { annotations: '2025-03-26' };
const IMPLEMENTATION_FIELDS: Introduced = { description: '2025-11-25', websiteUrl: '2025-11-25' };
const CAPABILITIES: Introduced = { completions: '2025-03-26', elicitation: '2025-06-18' };
/** From this revision on, there is no field left to take out. */
const ALL_FIELDS_SINCE: RevisionId = '2025-11-25';

export function without<T extends object>(value: T, ...fields: string[]): T {
  if (!fields.some((field) => field in value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([field]) => !fields.includes(field))) as T;
}

function withoutLater<T extends object>(value: T, introduced: Introduced, { id }: Revision): T {
  let shaped = value;
  for (const field in introduced) {
    if (field in shaped && id < (introduced[field] as RevisionId)) shaped = without(shaped, field);
  }
  return shaped;
}

export function shapeImplementation<T extends object>(info: T, revision: Revision): T {
  return withoutLater(withoutLater(info, FIELDS, revision), IMPLEMENTATION_FIELDS, revision);
}

export function shapeCapabilities<T extends ClientCapabilities>(capabilities: T, revision: Revision): T {
  const shaped: ClientCapabilities = { ...withoutLater(capabilities, CAPABILITIES, revision) };
  const { roots, sampling, elicitation } = shaped;
  if (roots && !revision.handshake) shaped.roots = without(roots, 'listChanged');
  if (revision.richInput) return shaped as T;
  if (sampling) shaped.sampling = without(sampling, 'tools', 'context');
  if (elicitation) shaped.elicitation = without(elicitation, 'form', 'url');
  // Before there were modes, the capability promised forms.
  return (elicitation?.url && !elicitation.form ? without(shaped, 'elicitation') : shaped) as T;
}

export function shapeCompleteParams(params: CompleteParams, revision: Revision): JsonObject {
  return {
    ...withoutLater(params, { context: '2025-06-18' }, revision),
    ref: withoutLater(params.ref, FIELDS, revision),
  };
}

/** Shapes a listed thing, a content block or a resource's contents, with what it nests. */
function shapeItem(item: JsonObject, revision: Revision): JsonObject {
  let shaped = withoutLater(item, FIELDS, revision);
  const { annotations, resource, inputSchema, arguments: promptArguments } = shaped;
  if (inputSchema) return withoutLater(shaped, TOOL_FIELDS, revision);
  if (isObject(annotations)) shaped = { ...shaped, annotations: shapeItem(annotations, revision) };
  if (isObject(resource)) shaped = { ...shaped, resource: shapeItem(resource, revision) };
  if (Array.isArray(promptArguments)) {
    shaped = { ...shaped, arguments: promptArguments.map((argument) => shapeItem(argument, revision)) };
  }
  return shaped;
}

/** A block that the revision lacks becomes text, so that the model still learns of it. */
export function shapeBlock(block: JsonObject, revision: Revision): JsonObject {
  if (block.type === 'audio' && !revision.audio) {
    return { type: 'text', text: `[Audio (${block.mimeType}) left out: MCP ${revision.id} cannot carry it]` };
  }
  if (block.type === 'resource_link' && !revision.resourceLinks) {
    return { type: 'text', text: `${block.name}: ${block.uri}${block.description ? `\n${block.description}` : ''}` };
  }
  return shapeItem(block, revision);
}

function mapItems(result: JsonObject, items: string, shape: (item: JsonObject) => JsonObject): JsonObject {
  const list = result[items];
  return Array.isArray(list) ? { ...result, [items]: list.map(shape) } : result;
}

export function shapeList(result: JsonObject, revision: Revision, items: string): JsonObject {
  if (revision.structuredContent === 'any') return result;
  return mapItems(result, items, (item) => {
    const { outputSchema } = item;
    const expressible = !isObject(outputSchema) || outputSchema.type === 'object';
    return shapeItem(expressible ? item : without(item, 'outputSchema'), revision);
  });
}

export function shapeContents(result: JsonObject, revision: Revision, items: string): JsonObject {
  return revision.id >= ALL_FIELDS_SINCE ? result : mapItems(result, items, (item) => shapeItem(item, revision));
}

export function shapePromptResult(result: JsonObject, revision: Revision, items: string): JsonObject {
  if (revision.id >= ALL_FIELDS_SINCE) return result;
  return mapItems(result, items, (message) => ({
    ...message,
    content: shapeBlock(message.content as JsonObject, revision),
  }));
}

export function shapeToolResult(result: JsonObject, revision: Revision, items: string): JsonObject {
  const shaped =
    revision.id >= ALL_FIELDS_SINCE ? result : mapItems(result, items, (block) => shapeBlock(block, revision));
  const { structuredContent } = shaped;
  const allowed = revision.structuredContent;
  if (structuredContent === undefined || allowed === 'any') return shaped;
  if (allowed === 'objects' && isObject(structuredContent)) return shaped;

  // The value cannot travel as it is, so make sure that it does as text.
  const text = stringifyExact(structuredContent);
  const content = (shaped.content ?? []) as JsonObject[];
  const hasTwin = content.some((block) => block.text === text);
  return { ...without(shaped, 'structuredContent'), content: hasTwin ? content : [...content, { type: 'text', text }] };
}
