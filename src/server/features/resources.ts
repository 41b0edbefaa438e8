import { andThen, type MaybePromise } from '../../engine/maybe.ts';
import { lacking } from '../../engine/runtime.ts';
import { invalidParams } from '../../jsonrpc/errors.ts';
import { merge } from '../../jsonrpc/merge.ts';
import type { JsonObject } from '../../jsonrpc/messages.ts';
import { quote } from '../../jsonrpc/text.ts';
import { type CompiledSchema, compileSchema, describeIssues } from '../../protocol/compile.ts';
import { checkedUri, resourceNotFound } from '../../protocol/errors.ts';
import { READ_RESOURCE } from '../../protocol/methods.ts';
import type { Infer, Schema } from '../../protocol/schema.ts';
import type {
  CacheHints,
  InputRequired,
  ReadResourceResult,
  Resource,
  ResourceTemplate,
} from '../../protocol/types/index.ts';
import { type UriMatch, UriTable } from '../../protocol/uri-table.ts';
import { type TemplateParams, UriTemplate } from '../../protocol/uri-template.ts';
import { type BaseServer, dispatcherOf } from '../base-server.ts';
import type { ServerCall, Settings } from '../call.ts';
import { checkContents } from '../content.ts';
import type { ServerDispatcher } from '../dispatcher.ts';
import { hasScopes, isVisible, requireScopes } from './access.ts';
import { Catalog, type Entry } from './catalog.ts';
import type { CompletableSettings, Registration } from './settings.ts';
import type { NoStrayKeys } from './stray-keys.ts';

/** What a resource's handler returns: text, bytes, a whole result, or nothing for a resource that is not there. */
export type ResourceReturn = string | Uint8Array | ReadResourceResult | InputRequired | undefined | null;

/** How a resource with a fixed URI is served. */
export interface ResourceSettings<Context = unknown> extends Settings<Context> {
  /** The hints on what is read. The default is stale at once, and private. */
  cache?: CacheHints;
}

/** How the resources of a template are served. */
export interface TemplateSettings<Context = unknown, Params = Schema | undefined>
  extends ResourceSettings<Context>,
    CompletableSettings<Context> {
  /** Checks the template's parameters, which are strings, or arrays of them where exploded. */
  params?: Params;
  /** The resources of this template that `resources/list` is to show this caller, after the fixed ones. */
  list?(call: ServerCall<Context>): MaybePromise<readonly Resource[]>;
}

interface ResourceEntry extends Entry {
  readonly settings: TemplateSettings;
  readonly schema?: CompiledSchema | undefined;
}

/** A resource as it is listed. */
export type ResourceDefinition = Resource & NoStrayKeys<'inputSchema'>;

/** A resource template as it is listed, with its parameters typed. */
export type TemplateDefinition<Template extends string> = ResourceTemplate & {
  uriTemplate: Template;
} & NoStrayKeys<'inputSchema'>;

/** What the feature `resources` gives. */
export interface Resources<Context = unknown> {
  /** Adds a resource with a fixed URI. */
  resource(
    definition: ResourceDefinition,
    handler: (uri: string, call: ServerCall<Context>) => MaybePromise<ResourceReturn>,
    settings?: ResourceSettings<Context>,
  ): Registration;

  /** Adds the resources that match an RFC 6570 template. Each parameter is percent-decoded exactly once. */
  resourceTemplate<const Template extends string, const Params extends Schema | undefined = undefined>(
    definition: TemplateDefinition<Template>,
    handler: (
      params: Params extends undefined ? TemplateParams<Template> : Infer<Params>,
      call: ServerCall<Context>,
    ) => MaybePromise<ResourceReturn>,
    settings?: TemplateSettings<Context, Params>,
  ): Registration;
}

/** The feature that serves resources and resource templates. */
export function resources<Context>(server: BaseServer<Context>): Resources<Context> {
  const shelf = new ResourceShelf(dispatcherOf(server));
  return {
    resource: shelf.resource.bind(shelf),
    resourceTemplate: shelf.resourceTemplate.bind(shelf),
  } as Resources<Context>;
}

const LIST_RESOURCES = 'resources/list';
/** Starts a cursor into what the templates list. The last URI of the page before follows it. */
const AFTER_LISTED = 'listed:';

class ResourceShelf {
  readonly #fixed: Catalog<ResourceEntry>;
  readonly #templates: Catalog<ResourceEntry>;
  readonly #dispatcher: ServerDispatcher;
  readonly #listing = new Set<ResourceEntry>();
  readonly #table = new UriTable<ResourceEntry>();

  constructor(dispatcher: ServerDispatcher) {
    this.#dispatcher = dispatcher;
    this.#fixed = new Catalog(dispatcher, {
      noun: 'resource',
      methods: [LIST_RESOURCES, READ_RESOURCE],
      schemaKeys: [],
      settings: ['cache'],
    });
    this.#templates = new Catalog(dispatcher, {
      noun: 'resource template',
      methods: ['resources/templates/list', READ_RESOURCE],
      schemaKeys: [],
      settings: ['cache', 'params', 'complete', 'list'],
    });
    const resourceSettings = (uri: unknown, call: ServerCall) => this.#resolve(uri, call)?.value.settings;
    dispatcher.offer(LIST_RESOURCES, (params, call) => this.#list(params.cursor, call));
    dispatcher.offer(READ_RESOURCE, (params, call) => this.#read(checkedUri(params.uri), call));
    dispatcher.addresses(READ_RESOURCE, (call) => this.#resolve(call.params.uri, call)?.value);
    dispatcher.addHooks({
      resourceSettings,
      completableResource: (uri, call, mustExist) => {
        // A hidden resource must get the same error as one that does not exist.
        const catalog = this.#fixed.find(uri, call) ? this.#fixed : this.#templates;
        return (mustExist ? catalog.require(uri, call) : catalog.find(uri, call))?.settings;
      },
    });
  }

  resource(definition: Resource, handler: Entry['handler'], settings: ResourceSettings = {}): Registration {
    const { uri } = definition;
    const registration = this.#fixed.add({ definition, settings, handler }, () => this.#table.remove(uri));
    this.#table.add(uri, this.#fixed.get(uri) as ResourceEntry);
    return registration;
  }

  resourceTemplate(
    definition: ResourceTemplate,
    handler: Entry['handler'],
    settings: TemplateSettings = {},
  ): Registration {
    const { template } = new UriTemplate(definition.uriTemplate);
    const label = () => `The params of ${quote(template)}`;
    const schema = settings.params && compileSchema(settings.params, this.#dispatcher.env.validator, label);
    const entry = { definition, settings, handler, schema };
    const registration = this.#templates.add(entry, () => {
      this.#table.removeTemplate(template);
      this.#listing.delete(added);
    });
    const added = this.#templates.get(template) as ResourceEntry;
    this.#table.addTemplate(template, added);
    if (settings.list) {
      this.#listing.add(added);
      this.#dispatcher.promote(LIST_RESOURCES);
    }
    return registration;
  }

  #list(cursor: unknown, call: ServerCall): MaybePromise<JsonObject> {
    if (typeof cursor === 'string' && cursor.startsWith(AFTER_LISTED))
      return this.#addListed({ resources: [] }, cursor.slice(AFTER_LISTED.length), call);
    const page = this.#fixed.list(cursor, call);
    return this.#listing.size === 0 || page.nextCursor !== undefined ? page : this.#addListed(page, '', call);
  }

  /** Fills a page with what the templates list. That is put in order of URI, so that a cursor outlasts changes to it. */
  async #addListed(page: JsonObject, after: string, call: ServerCall): Promise<JsonObject> {
    const lists = [...this.#listing]
      .filter(({ settings }) => isVisible(settings, call) && hasScopes(settings, call))
      .map((entry) => this.#listedBy(entry, call));
    // What this caller could not read is not shown either.
    const isShown = ({ uri }: Resource): boolean => {
      const settings = uri > after && !this.#fixed.get(uri) && this.#resolve(uri, call)?.value.settings;
      return settings ? hasScopes(settings, call) : false;
    };
    const listed = (await Promise.all(lists))
      .flat()
      .filter(isShown)
      .sort((a, b) => (a.uri < b.uri ? -1 : 1));
    const fixed = page.resources as Resource[];
    const shown = listed.slice(0, this.#fixed.pageSize - fixed.length);
    const nextCursor = shown.length < listed.length ? AFTER_LISTED + (shown.at(-1)?.uri ?? after) : undefined;
    return { resources: [...fixed, ...shown], nextCursor };
  }

  async #listedBy({ definition, settings }: ResourceEntry, call: ServerCall): Promise<Resource[]> {
    const { mimeType, uriTemplate } = definition as ResourceTemplate;
    const label = `The list of the template ${quote(uriTemplate)}`;
    const listed: readonly Resource[] = (await settings.list?.(call)) ?? [];
    if (!Array.isArray(listed) || listed.some((each) => typeof each?.uri !== 'string' || typeof each.name !== 'string'))
      throw new TypeError(`${label} must be an array of resources, each with a uri and a name`);
    const stray = listed.find(({ uri }) => !this.#table.match(uri));
    if (stray) {
      const advice = 'Percent-encode its values, or write {+name} for one that holds slashes';
      this.#dispatcher.env.report(new Error(`${label} has ${quote(stray.uri)}, which nothing serves. ${advice}`));
    }
    return listed.map((resource) => ({ mimeType, ...resource }));
  }

  /** The entry that serves a URI to this caller. A template never opens a second way to a resource that is guarded. */
  #resolve(uri: unknown, call: ServerCall): UriMatch<ResourceEntry> | undefined {
    if (typeof uri !== 'string') return undefined;
    const match = this.#table.match(uri);
    if (!match || !isVisible(match.value.settings, call)) return undefined;
    const { value, params } = match;
    if (!params) return match;
    const namesakes = this.#table.namesakes(uri).map(({ settings }) => settings);
    if (escapes(uri, params) || !namesakes.every((settings) => isVisible(settings, call))) return undefined;
    if (!namesakes.some((settings) => settings.scopes)) return match;
    const scopes = [...new Set([value.settings, ...namesakes].flatMap((settings) => settings.scopes ?? []))];
    return { params, value: { ...value, settings: { ...value.settings, scopes } } };
  }

  #read(uri: string, call: ServerCall): MaybePromise<JsonObject> {
    const match = this.#resolve(uri, call);
    if (!match) throw resourceNotFound(uri);
    const entry = match.value;
    if (entry.settings.scopes) requireScopes(entry.settings, call);
    const value = andThen(entry.schema?.validate(match.params) ?? { value: match.params ?? uri }, (verdict) => {
      if (verdict.issues) throw invalidParams(`Invalid URI ${quote(uri)}: ${describeIssues(verdict.issues)}`, { uri });
      return entry.handler(verdict.value as never, call as ServerCall<never>);
    });
    return andThen(value, (read) => this.#toResult(read, uri, entry));
  }

  #toResult(value: unknown, uri: string, { definition: { mimeType }, settings }: ResourceEntry): JsonObject {
    let result: JsonObject;
    if (value == null) throw resourceNotFound(uri);
    if (typeof value === 'string') result = { contents: [{ uri, mimeType, text: value }] };
    else if (ArrayBuffer.isView(value)) {
      const { toBase64 } = this.#dispatcher.env.runtime;
      if (!toBase64) throw lacking('toBase64', 'Returning bytes');
      result = { contents: [{ uri, mimeType, blob: toBase64(value as Uint8Array) }] };
    } else {
      result = value as JsonObject;
      if (result.resultType === 'input_required') return result;
      if (!Array.isArray(result.contents))
        throw new TypeError('A resource must return a string, bytes or { contents }');
      result.contents.forEach(checkContents);
    }
    return settings.cache ? merge(settings.cache, result) : result;
  }
}

/** Whether the decoded parameters of a `file:` URI could lead a handler out of its folder. */
function escapes(uri: string, params: object): boolean {
  return /^file:/i.test(uri) && /[/\\]\.\.[/\\]|\0/.test(`/${Object.values(params).flat().join('/')}/`);
}
