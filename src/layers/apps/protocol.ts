// What the apps extension puts into capabilities, tools and resources. It adds no method between client and server.
import type { ClientCapabilities, JsonObject } from '../../core.ts';
import { isObject } from '../../extend.ts';

export const APPS_EXTENSION = 'io.modelcontextprotocol/ui';

export const PAGE_TYPE = 'text/html;profile=mcp-app';

/** The `capabilities` of a client that shows pages. */
export const APP_CAPABILITIES: ClientCapabilities = /* @__PURE__ */ (() => ({
  extensions: { [APPS_EXTENSION]: { mimeTypes: [PAGE_TYPE] } },
}))();

/** Who may call a tool: the model, or a page of the same server. */
export type ToolUser = 'model' | 'app';

/** The origins that a page may reach. It reaches none that is not named here. */
export interface PageCsp {
  /** For `fetch` and WebSocket. */
  connectDomains?: readonly string[];
  /** For scripts, styles, images, fonts and media. */
  resourceDomains?: readonly string[];
  frameDomains?: readonly string[];
  baseUriDomains?: readonly string[];
  /** Lets it compile WebAssembly. */
  wasmUnsafeEval?: boolean;
}

/** What a page asks of the host that shows it. */
export interface PageMeta {
  csp?: PageCsp;
  permissions?: { [Name in 'camera' | 'microphone' | 'geolocation' | 'clipboardWrite']?: JsonObject };
  /** An origin of its own, in the form that the host documents. */
  domain?: string;
  prefersBorder?: boolean;
  /** Fields of later versions of the extension pass through. */
  [field: string]: unknown;
}

/** The `_meta.ui` of a tool or a resource. */
export function uiMetaOf(holder: JsonObject): JsonObject {
  const ui = isObject(holder._meta) ? holder._meta.ui : undefined;
  return isObject(ui) ? ui : {};
}

/** The URI of a tool's page, if it has one. */
export function pageUriOf(tool: JsonObject): string | undefined {
  // Hosts and servers from before the extension was stable use the flat key.
  const uri = uiMetaOf(tool).resourceUri ?? (tool._meta as JsonObject | undefined)?.['ui/resourceUri'];
  return typeof uri === 'string' && uri.startsWith('ui://') ? uri : undefined;
}

/** Whether a tool's `visibility` lets the model, or a page, call it. One that is not a list lets nobody. */
export function isToolFor(user: ToolUser, tool: JsonObject): boolean {
  const { visibility } = uiMetaOf(tool);
  return visibility == null || (Array.isArray(visibility) && visibility.includes(user));
}

/** Whether a client has declared that it shows pages. */
export function showsPages({ extensions }: ClientCapabilities): boolean {
  const types = extensions?.[APPS_EXTENSION]?.mimeTypes;
  return Array.isArray(types) && types.includes(PAGE_TYPE);
}
