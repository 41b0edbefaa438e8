import { andThen, type MaybePromise } from '../engine/maybe.ts';
import { lacking } from '../engine/runtime.ts';
import { invalidParams, RpcError } from '../jsonrpc/errors.ts';
import { merge } from '../jsonrpc/merge.ts';
import type { JsonObject } from '../jsonrpc/messages.ts';
import { quote } from '../jsonrpc/text.ts';
import { type CompiledSchema, compileSchema, describeIssues } from '../protocol/compile.ts';
import { RESOURCE_NOT_FOUND } from '../protocol/errors.ts';
import { READ_RESOURCE } from '../protocol/methods.ts';
import type { Schema } from '../protocol/schema.ts';
import type {
  CacheHints,
  InputRequired,
  ReadResourceResult,
  Resource,
  ResourceTemplate,
} from '../protocol/types/index.ts';
import { type UriMatch, UriTable } from '../protocol/uri-table.ts';
import { UriTemplate } from '../protocol/uri-template.ts';
import type { ServerCall } from './call.ts';
import { Catalog, type Entry, isVisible, type ListOptions, requireScopes } from './catalog.ts';
import { checkContents } from './content.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import type { CompletableSettings, Registration, Settings } from './settings.ts';
import { tooManyWatched } from './subscriber.ts';
import type { Honoured } from './subscriptions.ts';
import { resourceTopic } from './topics.ts';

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
}

interface ResourceEntry extends Entry {
  readonly settings: TemplateSettings;
  readonly schema?: CompiledSchema | undefined;
}

/** A watched URI is kept for as long as its session, so it cannot be as long as a message. */
const LONGEST_WATCHED_URI = 8192;

/** A server's resources and resource templates. */
export class Resources {
  readonly fixed: Catalog<ResourceEntry>;
  readonly templates: Catalog<ResourceEntry>;
  readonly #host: ServerDispatcher;
  readonly #table = new UriTable<ResourceEntry>();

  constructor(host: ServerDispatcher, options: ListOptions) {
    this.#host = host;
    this.fixed = new Catalog(host, options, 'resources/list', READ_RESOURCE);
    this.templates = new Catalog(host, options, 'resources/templates/list', READ_RESOURCE);
    host.defaults.set(READ_RESOURCE, (params, call) => this.#read(checkedUri(params.uri), call));
    for (const watched of [true, false]) {
      host.handle(watched ? 'resources/subscribe' : 'resources/unsubscribe', (params, call) => {
        const uri = checkedUri(params.uri);
        if (watched && !this.#mayWatch(uri, call)) throw notFound(uri);
        return call.terms.session?.watch(uri, watched);
      });
    }
    for (const method of [READ_RESOURCE, 'resources/subscribe']) {
      host.subjects.set(method, (call) => this.#resolve(call.params.uri, call)?.value.settings);
    }
  }

  add(definition: Resource, handler: Entry['handler'], settings: ResourceSettings = {}): Registration {
    const { uri } = definition;
    const registration = this.fixed.add({ definition, settings, handler }, () => this.#table.remove(uri));
    this.#table.add(uri, this.fixed.get(uri) as ResourceEntry);
    return registration;
  }

  addTemplate(definition: ResourceTemplate, handler: Entry['handler'], settings: TemplateSettings = {}): Registration {
    const template = new UriTemplate(definition.uriTemplate);
    const label = () => `The params of ${quote(template.template)}`;
    const schema = settings.params && compileSchema(settings.params, this.#host.env.validator, label);
    const entry = { definition, settings, handler, schema };
    const registration = this.templates.add(entry, () => this.#table.removeTemplate(template.template));
    this.#table.addTemplate(template.template, this.templates.get(template.template) as ResourceEntry);
    return registration;
  }

  /** Reads the `resourceSubscriptions` of a filter. What cannot be watched is left out of the acknowledgement. */
  honour(uris: unknown, call: ServerCall): Honoured | undefined {
    if (!Array.isArray(uris)) throw invalidParams('resourceSubscriptions must be an array');
    const { maxWatchedResources } = this.#host.env.limits;
    if (uris.length > maxWatchedResources) throw tooManyWatched(maxWatchedResources);
    if (!call.terms.serverCapabilities.resources?.subscribe) return undefined;
    const accepted = uris.map(checkedUri).filter((uri) => this.#mayWatch(uri, call));
    return { accepted, topics: accepted.map(resourceTopic) };
  }

  /** The scopes that watching all these URIs needs. */
  settingsOfAll(uris: unknown, call: ServerCall): Settings {
    const some = Array.isArray(uris) ? uris.slice(0, this.#host.env.limits.maxWatchedResources) : [];
    return { scopes: [...new Set(some.flatMap((uri) => this.#resolve(uri, call)?.value.settings.scopes ?? []))] };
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

  #mayWatch(uri: string, call: ServerCall): boolean {
    if (uri.length > LONGEST_WATCHED_URI)
      throw invalidParams(`A watched URI has ${LONGEST_WATCHED_URI} characters at most`);
    const { handlers, defaults } = this.#host;
    const match = this.#resolve(uri, call);
    if (match) requireScopes(match.value.settings, call);
    // Where a handler of the user's does the reading, we cannot know what exists.
    return match !== undefined || handlers.get(READ_RESOURCE) !== defaults.get(READ_RESOURCE);
  }

  #read(uri: string, call: ServerCall): MaybePromise<JsonObject> {
    const match = this.#resolve(uri, call);
    if (!match) throw notFound(uri);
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
    if (value == null) throw notFound(uri);
    if (typeof value === 'string') result = { contents: [{ uri, mimeType, text: value }] };
    else if (ArrayBuffer.isView(value)) {
      const { toBase64 } = this.#host.env.runtime;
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

function checkedUri(uri: unknown): string {
  if (typeof uri !== 'string') throw invalidParams('A uri must be a string');
  return uri;
}

function notFound(uri: string): RpcError {
  return new RpcError(RESOURCE_NOT_FOUND, `Resource not found: ${quote(uri)}`, { uri });
}
