import {
  type CallOptions,
  type CallToolParams,
  type CallToolResult,
  type Client,
  ErrorCode,
  isMcpError,
  type JsonObject,
  McpError,
  type Tool,
} from '../../core.ts';
import { fromBase64, messageOf, quote } from '../../extend.ts';
import { isToolFor, PAGE_TYPE, type PageMeta, pageUriOf, uiMetaOf } from './protocol.ts';
import { allowOf, policyOf } from './sandbox.ts';

/** A page, ready for a sandboxed frame. */
export interface LoadedPage {
  uri: string;
  html: string;
  /** What the page asks for. */
  meta: PageMeta;
  /** The Content-Security-Policy that lets it reach what it has declared, and nothing else. */
  policy: string;
  /** The frame's `allow` attribute, for a host that grants the permissions which the page asks for. */
  allow: string;
}

/** What a host needs to show the pages of one server. */
export interface Apps {
  /** The tools to offer to the model, which are all but those that are only for pages. */
  toolsForModel(options?: CallOptions): Promise<Tool[]>;
  /** Reads a tool's page, if it has one. */
  readPage(tool: Tool, options?: CallOptions): Promise<LoadedPage | undefined>;
  /** Passes on a `tools/call` from one of this server's pages. It refuses a tool that is unlisted or not for pages. */
  callFromPage(params: CallToolParams, options?: CallOptions): Promise<CallToolResult>;
}

/** For a client that was made with `{ capabilities: APP_CAPABILITIES }`. */
export function appsOf(client: Client): Apps {
  return {
    toolsForModel: async (options) =>
      (await client.listTools(undefined, options)).tools.filter((tool) => isToolFor('model', tool)),

    async readPage(tool, options) {
      const uri = pageUriOf(tool);
      if (uri === undefined) return undefined;
      const { contents } = await client.readResource({ uri }, options);
      const content = contents.find((each) => `${each?.mimeType}`.replace(/[ "]/g, '').toLowerCase() === PAGE_TYPE);
      const meta = content ? await metaOf(client, uri, content, options) : {};
      try {
        if (!content) throw new Error(`its type is not ${PAGE_TYPE}`);
        const { text, blob } = content;
        const html = typeof text === 'string' ? text : new TextDecoder().decode(fromBase64(blob as string));
        return { uri, html, meta, policy: policyOf(meta), allow: allowOf(meta) };
      } catch (error) {
        const message = `The page ${quote(uri)} cannot be shown: ${messageOf(error)}`;
        throw new McpError('protocol', 'answered', message, { method: 'resources/read' });
      }
    },

    async callFromPage(params, options) {
      const { tools } = await client.listTools(undefined, { ...options, onProgress: undefined });
      const tool = tools.find(({ name }) => name === params.name);
      if (tool && isToolFor('app', tool)) return client.callTool(params, options);
      const details = { method: 'tools/call', rule: 'visibility' };
      throw new McpError('policy', 'not-sent', `The tool ${quote(params.name)} is not open to pages`, details);
    },
  };
}

/** A server may declare what a page asks for with its content, or else in the list of resources. */
async function metaOf(client: Client, uri: string, content: JsonObject, options?: CallOptions): Promise<PageMeta> {
  if ((content._meta as JsonObject | undefined)?.ui != null) return uiMetaOf(content);
  try {
    const { resources } = await client.listResources(undefined, { ...options, onProgress: undefined });
    return uiMetaOf(resources.find((resource) => resource.uri === uri) ?? {});
  } catch (error) {
    // A server need not list its pages. After any other failure, what the page asks for is unknown.
    if (isMcpError(error) && error.code === ErrorCode.MethodNotFound) return {};
    throw error;
  }
}
