import type {
  CacheHints,
  JsonObject,
  MaybePromise,
  ReadResourceParams,
  ReadResourceResult,
  Resource,
} from '../../../core.ts';
import type { ProtocolServer } from '../protocol-server.ts';
import { ErrorCode } from '../wire/errors.ts';
import { enabledIn, type Home, Registered, type Table } from './registered.ts';
import type { ResourceTemplate } from './resource-template.ts';
import type { Variables } from './uri-template.ts';

export type ResourceMetadata = Partial<Resource> & { cacheHint?: CacheHints };
export type ReadResource<Context> = (uri: URL, context: Context) => MaybePromise<ReadResourceResult>;
export type ReadTemplate<Context> = (
  uri: URL,
  variables: Variables,
  context: Context,
) => MaybePromise<ReadResourceResult>;

interface Entry<Read, Updates>
  extends Registered<Updates & { title?: string; metadata?: ResourceMetadata; callback?: Read }> {
  title?: string | undefined;
  metadata?: ResourceMetadata | undefined;
  cacheHint?: CacheHints | undefined;
  readCallback: Read;
}

export interface RegisteredResource<Context>
  extends Entry<ReadResource<Context>, { name?: string; uri?: string | null }> {
  name: string;
}

export interface RegisteredResourceTemplate<Context>
  extends Entry<ReadTemplate<Context>, { name?: string | null; template?: ResourceTemplate<Context> }> {
  resourceTemplate: ResourceTemplate<Context>;
}

function translate({ callback, template, ...rest }: JsonObject): JsonObject {
  return { ...rest, readCallback: callback, resourceTemplate: template };
}

/** The resources and templates of one `McpServer`. */
export class Resources<Context> {
  readonly fixed: Table<RegisteredResource<Context>> = Object.create(null);
  readonly templates: Table<RegisteredResourceTemplate<Context>> = Object.create(null);
  readonly #server: ProtocolServer<Context>;
  readonly #changed: () => void;
  #isServed = false;

  constructor(server: ProtocolServer<Context>, changed: () => void) {
    this.#server = server;
    this.#changed = changed;
  }

  add(
    name: string,
    where: string | ResourceTemplate<Context>,
    config: ResourceMetadata,
    readCallback: unknown,
  ): Registered {
    const { cacheHint, ...metadata } = config;
    const changed = this.#changed;
    const isFixed = typeof where === 'string';
    const home: Home = {
      table: isFixed ? this.fixed : this.templates,
      keyName: isFixed ? 'uri' : 'name',
      translate,
      changed,
    };
    this.serve();
    const entry = isFixed ? new Registered(home, 'Resource', where) : new Registered(home, 'Resource template', name);
    Object.assign(entry, isFixed ? { name } : { resourceTemplate: where }, {
      title: config.title,
      metadata,
      cacheHint,
      readCallback,
    });
    changed();
    return entry;
  }

  /** Declares the capability and sets the handlers, once. */
  serve(): void {
    if (this.#isServed) return;
    this.#isServed = true;
    const server = this.#server;
    server.registerCapabilities({
      resources: { listChanged: server.dialect.announces(server.getCapabilities().resources) },
    });
    server.handle('resources/list', (_, context) => this.#list(context));
    server.handle('resources/templates/list', () => ({
      resourceTemplates: enabledIn(this.templates).map(([name, { resourceTemplate, metadata }]) => ({
        name,
        uriTemplate: resourceTemplate.uriTemplate.toString(),
        ...metadata,
      })),
    }));
    server.handle<{ params: ReadResourceParams }>('resources/read', ({ params }, context) =>
      this.#read(params.uri, context),
    );
  }

  /** The template that a completion refers to. A fixed resource has nothing to complete. */
  templateFor(uri: string): ResourceTemplate<Context> | undefined {
    const found = enabledIn(this.templates).find(
      ([, { resourceTemplate }]) => `${resourceTemplate.uriTemplate}` === uri,
    );
    if (found || uri in this.fixed) return found?.[1].resourceTemplate;
    throw new this.#server.dialect.CodedError(ErrorCode.InvalidParams, `Resource template ${uri} not found`);
  }

  async #list(context: Context): Promise<JsonObject> {
    const resources = enabledIn(this.fixed).map(([uri, { name, metadata }]) => ({ uri, name, ...metadata }));
    for (const [, { resourceTemplate, metadata }] of enabledIn(this.templates)) {
      const listed = await resourceTemplate.listCallback?.(context);
      for (const resource of listed?.resources ?? []) resources.push({ ...metadata, ...resource });
    }
    return { resources };
  }

  async #read(text: string, context: Context): Promise<JsonObject> {
    const { dialect } = this.#server;
    if (!URL.canParse(text)) throw dialect.invalidUri(text);
    const uri = new URL(text);
    const fixed = this.fixed[uri.href];
    if (fixed?.enabled) return { ...fixed.cacheHint, ...(await fixed.readCallback(uri, context)) };
    if (fixed) throw new dialect.CodedError(ErrorCode.InvalidParams, `Resource ${uri} disabled`);
    for (const [, { resourceTemplate, cacheHint, readCallback }] of enabledIn(this.templates)) {
      const variables = resourceTemplate.uriTemplate.match(uri.href);
      if (variables) return { ...cacheHint, ...(await readCallback(uri, variables, context)) };
    }
    throw dialect.resourceNotFound(uri.href);
  }
}
