// What one connection's server lists, as the host names and marks it.
import { approximate, canonicalJson, isObject, messageOf, quote, UriTable } from '../../../extend.ts';
import type { JsonObject, SchemaCheck, Tool } from '../../../index.ts';
import type { ServerSettings } from '../config/options.ts';
import type { Marks, Risk, ToolMarks } from '../marks.ts';
import type { Field } from '../methods.ts';
import { listedName, type ServerNames } from '../names.ts';
import { type Pin, versionOf } from '../rules/lock.ts';
import type { Version } from '../rules/releases.ts';

/** What a server lists, by the field that holds it, and how it says that it is to be used. */
export type Offer = Readonly<Record<Field, readonly JsonObject[]>> & { readonly instructions?: string | undefined };

/** A tool, prompt or resource, or a server's instructions. */
export interface Entry {
  /** A `link` is a resource that a tool named, and has that tool's name and marks. */
  readonly kind: Field | 'instructions' | 'link';
  /** `<family>_<ownName>`. */
  readonly name: string;
  readonly ownName: string;
  readonly listedName: string;
  /** What tells it from its server's others of its kind: its own name, its URI or its template. */
  readonly key: string;
  /** The server that it is named after, and the one that has it. They differ for a second implementation. */
  readonly family: string;
  readonly server: string;
  readonly marks: Marks & { readonly risk: Risk };
  /** As the server lists it, and as the host does. */
  readonly definition: JsonObject;
  readonly listed: JsonObject;
}

/** One server's definition of a tool. */
export interface ToolVersion extends Entry {
  /** `name@version`. */
  readonly id: string;
  readonly version: string;
  readonly definition: Tool;
  /** Compiled at the first call. */
  check?: SchemaCheck;
}

/** What the operator has said of a server. */
export interface CatalogSource {
  readonly name: string;
  readonly settings: ServerSettings;
  /** The server whose name its tools bear. */
  readonly family: ServerNames & { readonly settings: ServerSettings };
  /** The tools that it had while every mark had its tool, or else those of the lock. */
  readonly familiarTools: ReadonlySet<string>;
  /** The pinned versions of a tool, the general one first. */
  pinsOf(name: string): readonly Version[];
  onFault(message: string): void;
}

export const NO_OFFER: Offer = { tools: [], prompts: [], resources: [], resourceTemplates: [] };
const KEYS = { prompts: 'name', resources: 'uri', resourceTemplates: 'uriTemplate' } as const;
/** The keys under which MCP Apps, and OpenAI's apps before them, name a tool's page. */
const RESOURCE_KEY = /(?:resourceUri|outputTemplate)$/i;

export class Catalog {
  readonly offer: Offer;
  readonly tools: ToolVersion[] = [];
  readonly prompts: Entry[] = [];
  readonly resources: Entry[] = [];
  readonly resourceTemplates: Entry[] = [];
  readonly instructions: Entry[] = [];
  /** By each name that a caller may use. */
  readonly toolsByName = new Map<string, ToolVersion>();
  readonly promptsByName = new Map<string, Entry>();
  /** The resources with the templates, and the templates alone. */
  readonly uris = new UriTable<Entry>();
  readonly templateUris = new UriTable<Entry>();
  /** For each resource that the `_meta` of tools names, those tools. */
  readonly toolsByResource = new Map<string, ToolVersion[]>();
  /** The tools that have marks, and are not listed. */
  readonly missingTools: string[] = [];

  /** Tools that are just as in `known` are shared with it, along with their compiled schemas. */
  constructor(offer: Offer = NO_OFFER, source?: CatalogSource, known?: Catalog) {
    this.offer = offer;
    if (!source) return;
    this.#addTools(source, known);
    if (source.settings.implements !== undefined) return;
    for (const field of ['prompts', 'resources', 'resourceTemplates'] as const) {
      for (const definition of offer[field]) {
        try {
          this.#add(field, definition, source);
        } catch (error) {
          source.onFault(`One of the ${field} of ${source.name} is left out: ${messageOf(error)}`);
        }
      }
    }
    if (offer.instructions)
      this.instructions.push(entryOf('instructions', '', '', { text: offer.instructions }, source));
  }

  #addTools(source: CatalogSource, known: Catalog | undefined): void {
    const { settings, family } = source;
    const counts = new Map<unknown, number>();
    for (const { name } of this.offer.tools) counts.set(name, (counts.get(name) ?? 0) + 1);
    const marked = Object.entries(settings.tools ?? {});
    this.missingTools.push(
      ...marked.filter(([name, marks]) => !counts.has(name) && !marks.optional).map(([name]) => name),
    );

    for (const definition of this.offer.tools as Tool[]) {
      const { name } = definition;
      if ([family.settings, settings].some(({ only }) => only?.includes(name) === false)) continue;
      // A tool that comes as a marked one goes may be the same under a new name, and must not shed its restrictions.
      const mayBeRenamed =
        this.missingTools.length > 0 && !source.familiarTools.has(name) && !marksOfTool(settings, name);
      // Which of two the server would run is not known, so one could hide behind the other's pin.
      const fault =
        (mayBeRenamed && `it may be ${quote(this.missingTools)} under a new name. Move those marks, or remove them`) ||
        (counts.get(name) === 1 ? toolFault(definition) : 'its server lists that name twice');
      if (fault) {
        source.onFault(`${quote(`${family.name}_${name}`)} is left out: ${fault}`);
        continue;
      }
      const fresh = toolVersion(definition, source);
      const same = known?.toolsByName.get(fresh.name);
      const isSame =
        same?.id === fresh.id &&
        same.listedName === fresh.listedName &&
        canonicalJson(same.marks) === canonicalJson(fresh.marks);
      if (!fresh.marks.disabled) this.tools.push(isSame ? same : fresh);
    }
    index(this.toolsByName, this.tools, source);
    for (const tool of this.tools) {
      replaceResources(tool.definition._meta, (uri) => {
        this.toolsByResource.set(uri, [...(this.toolsByResource.get(uri) ?? []), tool]);
        return uri;
      });
    }
  }

  #add(field: keyof typeof KEYS, definition: JsonObject, source: CatalogSource): void {
    const key = definition[KEYS[field]];
    if (typeof key !== 'string') throw new TypeError(`it has no ${KEYS[field]}`);
    const entry = entryOf(field, key, typeof definition.name === 'string' ? definition.name : key, definition, source);
    if (field === 'prompts') index(this.promptsByName, [entry], source);
    else if (field === 'resources') this.uris.add(key, entry);
    else for (const table of [this.uris, this.templateUris]) table.addTemplate(key, entry);
    this[field].push(entry);
  }
}

/** A copy of a tool's `_meta`, with each URI of a resource in it replaced. */
export function replaceResources(meta: unknown, replace: (uri: string) => string): unknown {
  if (!isObject(meta) || Object.getPrototypeOf(meta) !== Object.prototype) return meta;
  const members = Object.entries(meta).map(([key, value]) => {
    const isResource = typeof value === 'string' && (RESOURCE_KEY.test(key) || value.startsWith('ui://'));
    return [key, isResource ? replace(value) : replaceResources(value, replace)];
  });
  return Object.fromEntries(members);
}

/** A listed name comes before any other name that another entry goes by. */
function index<Item extends Entry>(
  byName: Map<string, Item>,
  entries: readonly Item[],
  { family }: CatalogSource,
): void {
  for (const entry of entries) {
    for (const alias of family.aliases)
      if (!byName.has(`${alias}_${entry.ownName}`)) byName.set(`${alias}_${entry.ownName}`, entry);
  }
  for (const entry of entries) byName.set(entry.listedName, entry);
}

function entryOf(
  kind: Entry['kind'],
  key: string,
  ownName: string,
  definition: JsonObject,
  source: CatalogSource,
): Entry {
  const { name: server, family, settings } = source;
  const name = `${server}_${ownName}`;
  const shown = kind === 'prompts' ? listedName(family.prefix, ownName) : name;
  const listed = renamed(definition, kind === 'prompts' ? shown : ownName);
  const marks = marksOf(settings, { readOnly: true });
  return { kind, name, ownName, listedName: shown, key, family: server, server, marks, definition, listed };
}

function marksOfTool({ tools = {} }: ServerSettings, name: string): ToolMarks | undefined {
  return Object.hasOwn(tools, name) ? tools[name] : undefined;
}

/** A second implementation falls under the marks of the server whose name it bears too. */
function toolVersion(offered: Tool, source: CatalogSource): ToolVersion {
  const { name: server, settings, family } = source;
  const ownName = offered.name;
  const name = `${family.name}_${ownName}`;
  const pins = source.pinsOf(name);
  const definition = asPinned(offered, server, pins);
  const version = versionOf(server, definition);
  const own = { ...marksOfTool(family.settings, ownName), ...marksOfTool(settings, ownName) };
  const lists = [marksOfTool(family.settings, ownName), settings, own].flatMap((marks) => marks?.redact ?? []);
  const redact = lists.length > 0 ? lists : undefined;
  const shown = own.name ?? listedName(family.prefix, ownName);
  return {
    kind: 'tools',
    id: `${name}@${version}`,
    name,
    ownName,
    listedName: shown,
    key: ownName,
    version,
    family: family.name,
    server,
    marks: marksOf(family.settings, { ...settings, ...own, redact }, pins[0]?.pin),
    definition,
    // The host waits for a tool's task itself, so its callers need not know of it.
    listed: {
      ...renamed({ ...offered, execution: null }, shown),
      inputSchema: { ...offered.inputSchema, type: 'object' },
    },
  };
}

/** An empty `properties` says nothing, and servers on this engine once left it out. Their pins still hold. */
function asPinned(tool: Tool, server: string, pins: readonly Version[]): Tool {
  const { properties, ...inputSchema } = tool.inputSchema;
  if (pins.length === 0 || canonicalJson(properties) !== '{}') return tool;
  const bare = { ...tool, inputSchema };
  return pins.some(({ id }) => id.endsWith(`@${versionOf(server, bare)}`)) ? bare : tool;
}

/** The configuration's word on a tool comes first, then its word on the server, then the lock's. */
function marksOf(settings: ServerSettings, own: Marks, pin?: Pin): Entry['marks'] {
  const mark = <Key extends keyof Marks>(key: Key): Marks[Key] => own[key] ?? settings[key];
  return {
    owner: mark('owner') ?? pin?.owner,
    risk: mark('risk') ?? pin?.risk ?? (mark('readOnly') ? 'low' : 'high'),
    domain: mark('domain') ?? pin?.domain,
    readOnly: mark('readOnly'),
    idempotent: mark('idempotent'),
    approval: mark('approval'),
    disabled: mark('disabled'),
    checkArguments: mark('checkArguments'),
    cost: mark('cost'),
    // A tool's own list adds to its server's, so that naming one more field never shows another.
    redact: (own.redact ?? settings.redact) && [...new Set([...(settings.redact ?? []), ...(own.redact ?? [])])],
    degradation: mark('degradation'),
    replacement: mark('replacement'),
  };
}

/** One malformed tool would make strict clients reject the whole list, and with it every other server's tools. */
function toolFault(definition: JsonObject): string | undefined {
  const { inputSchema, outputSchema, description, title, annotations } = approximate(definition) as JsonObject;
  if (!isObject(inputSchema) || (inputSchema.type ?? 'object') !== 'object')
    return 'its inputSchema is not for an object';
  if (![description, title].every((text) => typeof (text ?? '') === 'string'))
    return 'its description or title is no text';
  const objects = [outputSchema, annotations, inputSchema.properties];
  if (!objects.every((each) => isObject(each ?? {})))
    return 'its outputSchema, annotations or properties are no object';
  return Array.isArray(inputSchema.required ?? []) ? undefined : 'the "required" of its inputSchema is no list';
}

/** A definition under the host's name for it. A null field is an absent one, and strict clients refuse it. */
function renamed(definition: JsonObject, name: unknown): JsonObject {
  return { ...Object.fromEntries(Object.entries(definition).filter(([, value]) => value !== null)), name };
}
