// The pages of one server. Several tools may show the same one.
import type { BaseServer, CacheHints, MaybePromise, Registration, ServerCall, Settings } from '../../core.ts';
import { andThen, constantResult, isVisible, quote } from '../../extend.ts';
import { resources } from '../../features.ts';
import { checkPageMeta } from './page-check.ts';
import { APPS_EXTENSION, PAGE_TYPE, type PageMeta } from './protocol.ts';

type MakeHtml<Context = unknown> = (call: ServerCall<Context>) => MaybePromise<string>;

/** The page that shows a tool's result. To share one between tools, give them the same object. */
export interface AppPage<Context = unknown> extends PageMeta {
  /** A whole HTML document, or a function that gives it each time that it is read. */
  html: string | MakeHtml<Context>;
  /** The default is `ui://<server>/<first tool>.html`. */
  uri?: string;
  cache?: CacheHints;
  /** What a caller needs to read the page. The default is the scopes of the first tool that shows it. */
  scopes?: readonly string[];
}

interface ServedPage {
  readonly uri: string;
  readonly resource: Registration;
  /** The settings of the tools that show it. A caller sees the page if it sees one of them. */
  readonly tools: Set<Settings>;
}

/** Serves a tool's page, for as long as any tool shows it. */
type AddPage = (page: AppPage, toolName: string, settings: Settings) => Registration & { uri: string };

export function appPages<Context>(server: BaseServer<Context>): AddPage {
  const served = new Map<AppPage, ServedPage>();
  server.declare({ extensions: { [APPS_EXTENSION]: {} } });

  function serve(page: AppPage, toolName: string, first: Settings): ServedPage {
    const [host, file] = [server.info.name, toolName].map(encodeURIComponent);
    const { html, uri = `ui://${host}/${file}.html`, cache, scopes = first.scopes, ...ui } = page;
    if (!uri.startsWith('ui://')) throw new TypeError(`The uri of a page must start with ui://, unlike ${quote(uri)}`);
    if (typeof html !== 'string' && typeof html !== 'function') {
      throw new TypeError(`The page of the tool ${quote(toolName)} needs html: a string, or a function that gives one`);
    }
    checkPageMeta(ui, toolName);
    const tools = new Set<Settings>();
    // Even an empty `ui` is sent, since without one a host has to list all resources to look for it.
    const shared = { uri, mimeType: PAGE_TYPE, _meta: { ui } };
    const resultOf = (text: string) => ({ contents: [{ ...shared, text }], ...cache });
    // A page has its scripts bundled in, so it is worth serialising only once.
    const fixed = typeof html === 'string' ? resultOf(html) : undefined;
    const read = (_: string, call: ServerCall) =>
      fixed ? constantResult(server, fixed) : andThen((html as MakeHtml)(call), resultOf);
    const visible = (call: ServerCall) => [...tools].some((settings) => isVisible(settings, call));
    const resource = (server as BaseServer)
      .install(resources)
      .resource({ ...shared, name: toolName }, read, { scopes, visible });
    return { uri, resource, tools };
  }

  return (page, toolName, settings) => {
    const { uri, resource, tools } = served.get(page) ?? serve(page, toolName, settings);
    const own = { ...settings };
    served.set(page, { uri, resource, tools: tools.add(own) });
    const remove = (): void => {
      if (!tools.delete(own) || tools.size > 0) return;
      served.delete(page);
      resource.remove();
    };
    return { uri, remove };
  };
}
