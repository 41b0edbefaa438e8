// The prompts and resources of all servers. Prompts get full names; resources keep their URIs, which results cite.
import { type JsonObject, messageOf, quote, UriTemplate } from '../index.ts';
import type { Backend, BackendOwner } from './backend.ts';
import { type Entry, marksOf, renamed } from './entries.ts';

export type Shelf = 'prompts' | 'resources' | 'resourceTemplates';

interface Shelved extends Entry {
  readonly template?: UriTemplate | undefined;
}

const KEYS = { prompts: 'name', resources: 'uri', resourceTemplates: 'uriTemplate' } as const;
const MAX_LINKS = 10_000;
const LONGEST_LINK = 2048;

export class Directory {
  readonly #shelves = new Map<Backend, Record<Shelf, Map<string, Shelved>>>();
  readonly #backends: ReadonlyMap<string, Backend>;
  readonly #tell: BackendOwner['tell'];
  /** A tool may link to a resource that is not listed. The tenant that got the link may follow it. */
  readonly #links = new Map<string, Entry>();

  constructor(backends: ReadonlyMap<string, Backend>, tell: BackendOwner['tell']) {
    this.#backends = backends;
    this.#tell = tell;
  }

  update(backend: Backend): void {
    if (backend.settings.implements !== undefined) return;
    const before = this.#shelves.get(backend);
    const fill = (shelf: Shelf): Map<string, Shelved> => {
      const entries = new Map<string, Shelved>();
      for (const definition of backend.offer[shelf]) {
        try {
          const entry = shelve(backend, shelf, definition);
          const key = entry.listed[KEYS[shelf]] as string;
          const rival = before?.[shelf].has(key)
            ? undefined
            : this.#lookUp(shelf, key).find((other) => other.backend !== backend);
          if (rival) {
            const message = `${rival.family} and ${backend.name} both offer ${quote(key)}`;
            this.#tell(
              'collision',
              `${message}. A tenant that may use both gets the one that is configured first`,
              backend.name,
            );
          }
          entries.set(key, entry);
        } catch (error) {
          this.#tell('fault', `One of the ${shelf} of ${backend.name} is left out: ${messageOf(error)}`, backend.name);
        }
      }
      return entries;
    };
    this.#shelves.set(backend, {
      prompts: fill('prompts'),
      resources: fill('resources'),
      resourceTemplates: fill('resourceTemplates'),
    });
  }

  /** What is in view, each name or URI once. */
  list(shelf: Shelf, isAllowed: (entry: Entry) => boolean): JsonObject[] {
    const found = new Map<string, Entry>();
    for (const entries of this.#inOrder(shelf)) {
      for (const [key, entry] of entries) if (!found.has(key) && isAllowed(entry)) found.set(key, entry);
    }
    return [...found.values()].filter(({ backend }) => backend.state === 'up').map(({ listed }) => listed);
  }

  /** All that could serve a request, the first choice first. */
  prompts(name: string): Entry[] {
    return this.#lookUp('prompts', name);
  }

  templates(template: string): Entry[] {
    return [...this.#lookUp('resourceTemplates', template), ...this.#lookUp('resources', template)];
  }

  resources(uri: string, tenant?: string): Entry[] {
    const listed = this.#lookUp('resources', uri);
    const link = this.#links.get(JSON.stringify([tenant, uri]));
    // Neither a template nor a link may open a second way to a resource that is hidden.
    if (listed.length > 0) return listed;
    const templates = this.#inOrder('resourceTemplates').flatMap((entries) => [...entries.values()]);
    const matching = templates.filter(({ template }) => template?.match(uri));
    return link && !matching.some(({ backend }) => backend === link.backend) ? [link, ...matching] : matching;
  }

  /** Notes the links in a tool's result. Each falls under the rights of that tool. */
  learnLinks({ content }: JsonObject, tool: Entry, tenant: string): void {
    for (const block of content as (JsonObject | null)[]) {
      if (block?.type !== 'resource_link' || typeof block.uri !== 'string' || block.uri.length > LONGEST_LINK) continue;
      const { name, family, backend, marks } = tool;
      const entry = { name, family, backend, marks: { ...marks, readOnly: true }, definition: {}, listed: {} };
      this.#links.set(JSON.stringify([tenant, block.uri]), entry);
      if (this.#links.size > MAX_LINKS) this.#links.delete(this.#links.keys().next().value as string);
    }
  }

  #inOrder(shelf: Shelf): Map<string, Shelved>[] {
    return [...this.#backends.values()].flatMap((backend) => this.#shelves.get(backend)?.[shelf] ?? []);
  }

  #lookUp(shelf: Shelf, key: string): Entry[] {
    return this.#inOrder(shelf).flatMap((entries) => entries.get(key) ?? []);
  }
}

function shelve(backend: Backend, shelf: Shelf, definition: JsonObject): Shelved {
  const key = definition[KEYS[shelf]];
  if (typeof key !== 'string') throw new TypeError(`it has no ${KEYS[shelf]}`);
  const ownName = typeof definition.name === 'string' ? definition.name : key;
  const name = `${backend.name}_${ownName}`;
  return {
    name,
    family: backend.name,
    backend,
    marks: marksOf(backend.settings, { readOnly: true }),
    definition,
    listed: renamed(definition, shelf === 'prompts' ? name : ownName),
    template: shelf === 'resourceTemplates' ? new UriTemplate(key) : undefined,
  };
}
