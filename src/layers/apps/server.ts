import type {
  BaseServer,
  Infer,
  InferInput,
  JsonObject,
  MaybePromise,
  Registration,
  Schema,
  ServerCall,
  Settings,
  ToolDefinition,
  ToolReturn,
} from '../../core.ts';
import { andThen, hasHandshake, isObject, quote } from '../../extend.ts';
import { tools } from '../../features.ts';
import { type AppPage, appPages } from './pages.ts';
import { showsPages, type ToolUser, uiMetaOf } from './protocol.ts';

/** What makes a tool an app. */
export interface AppParts<Output = undefined, Context = unknown> {
  /** Left out for a tool that only serves another tool's page. */
  page?: AppPage<Context>;
  /** The default is both. It tells a host what to do, and keeps no caller out: `visible` and `scopes` do that. */
  visibility?: readonly ToolUser[];
  /** Words a structured result for the model, and for hosts that show no pages. The default is its JSON. */
  text?(structured: [Output] extends [undefined] ? JsonObject : InferInput<Output>): string;
}

/**
 * Adds a tool together with the page that shows its result. The handler and settings are those of any tool.
 *
 * @example
 * appTool(server, { name: 'clock' }, { page: { html } }, () => ({ structuredContent: { now: Date.now() } }));
 */
export function appTool<
  Context,
  const Input extends Schema = { type: 'object' },
  const Output extends Schema | undefined = undefined,
>(
  server: BaseServer<Context>,
  definition: ToolDefinition<Input, Output>,
  app: AppParts<NoInfer<Output>, Context>,
  handler: (args: Infer<Input>, call: ServerCall<Context>) => MaybePromise<ToolReturn<NoInfer<Output>>>,
  settings: Settings<Context> = {},
): Registration {
  const { page, visibility, text } = checkedParts(app as AppParts, definition.name);
  const shown = page && server.install(appPages)(page, definition.name, settings as Settings);
  const ui = { ...uiMetaOf(definition), ...(shown && { resourceUri: shown.uri }), ...(visibility && { visibility }) };
  const _meta = { ...(definition._meta as JsonObject), ui, 'ui/resourceUri': shown?.uri };
  const worded: typeof handler = (args, call) => andThen(handler(args, call), (result) => withText(result, text));
  const isForModel = visibility?.includes('model') ?? true;
  try {
    const tool = server
      .install(tools)
      .tool({ ...definition, _meta }, text ? worded : handler, isForModel ? settings : unlistedWithoutPages(settings));
    return {
      remove() {
        tool.remove();
        shown?.remove();
      },
    };
  } catch (error) {
    shown?.remove();
    throw error;
  }
}

function checkedParts(app: AppParts, name: string): AppParts {
  const { page: _, text: __, visibility = ['model'], ...others } = app;
  const [stray] = Object.keys(others);
  if (stray)
    throw new TypeError(`The app ${quote(name)} has the key ${quote(stray)}, which is none of page, visibility, text`);
  if (
    !Array.isArray(visibility) ||
    !visibility.length ||
    visibility.some((user) => user !== 'model' && user !== 'app')
  ) {
    throw new TypeError(`The visibility of ${quote(name)} must list "model", "app" or both`);
  }
  return app;
}

function withText<Result>(result: Result, text: AppParts['text']): Result {
  if (!isObject(result) || result.isError || result.content || result.structuredContent === undefined) return result;
  return { ...result, content: [{ type: 'text', text: text?.(result.structuredContent as JsonObject) }] };
}

/** A host that knows nothing of pages would offer a page's own tool to its model, so that host's list lacks it. */
function unlistedWithoutPages<Context>(settings: Settings<Context>): Settings<Context> {
  const mayShowPages = ({ negotiation: { client, revision } }: ServerCall<Context>): boolean =>
    // Where HTTP keeps no sessions, what the client declared in its handshake is not known.
    showsPages(client.capabilities) || (hasHandshake(revision) && !client.info);
  return {
    ...settings,
    visible: (call) =>
      (call.method !== 'tools/list' || mayShowPages(call)) && (settings.visible ? settings.visible(call) : true),
  };
}
