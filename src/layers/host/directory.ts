// The prompts and resources of all servers. Prompts get full names; resources keep their URIs, which results cite.

import { messageOf, quote } from '../../extend.ts';
import { type JsonObject, UriTemplate } from '../../index.ts';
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
  readonly #shadows = new Set<string>();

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
    this.#reportShadows(backend);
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
    const declared = this.#declared(uri);
    const link = this.#links.get(JSON.stringify([tenant, uri]));
    // A link comes last, so that no server takes over another's resource by linking to it.
    const found: Shelved[] = link && !declared.some(isOn(link)) ? [...declared, link] : declared;
    // Servers parse a URI before they look it up, so `public/../pay` must be allowed as `pay` too.
    const parsed = URL.canParse(uri) ? new URL(uri).href : uri;
    if (parsed === uri) return found;
    const unlisted = found.filter(({ template, isLink }) => template || isLink);
    return [...found, ...this.#declared(parsed).filter((other) => unlisted.some(isOn(other)))];
  }

  /** Notes the links in a tool's result. Each falls under the rights of that tool. */
  learnLinks({ content }: JsonObject, tool: Entry, tenant: string): void {
    for (const block of content as (JsonObject | null)[]) {
      if (block?.type !== 'resource_link' || typeof block.uri !== 'string' || block.uri.length > LONGEST_LINK) continue;
      const { name, family, backend, marks } = tool;
      const entry = {
        name,
        family,
        backend,
        marks: { ...marks, readOnly: true },
        definition: {},
        listed: {},
        isLink: true,
      };
      this.#links.set(JSON.stringify([tenant, block.uri]), entry);
      if (this.#links.size > MAX_LINKS) this.#links.delete(this.#links.keys().next().value as string);
    }
  }

  /** What is listed comes first, and its server's templates are no second way to it. */
  #declared(uri: string): Shelved[] {
    const listed = this.#lookUp('resources', uri);
    const matching = this.#all('resourceTemplates').filter(({ template }) => template?.match(uri));
    return [...listed, ...matching.filter((entry) => !listed.some(isOn(entry)))];
  }

  /** Reports, once for each two servers, that one lists a URI which a template of the other stands for. */
  #reportShadows(backend: Backend): void {
    const resources = this.#all('resources');
    const own = resources.filter((resource) => resource.backend === backend);
    for (const { template, family } of this.#all('resourceTemplates')) {
      for (const { listed, family: rival } of family === backend.name ? resources : own) {
        if (rival === family || !template?.match(listed.uri as string) || this.#shadows.has(`${rival} ${family}`))
          continue;
        this.#shadows.add(`${rival} ${family}`);
        const message = `${rival} lists ${quote(listed.uri)}, which fits a template of ${family}`;
        this.#tell('collision', `${message}. A tenant that may use both gets it from ${rival}`, rival);
      }
    }
  }

  #all(shelf: Shelf): Shelved[] {
    return this.#inOrder(shelf).flatMap((entries) => [...entries.values()]);
  }

  #inOrder(shelf: Shelf): Map<string, Shelved>[] {
    return [...this.#backends.values()].flatMap((backend) => this.#shelves.get(backend)?.[shelf] ?? []);
  }

  #lookUp(shelf: Shelf, key: string): Shelved[] {
    return this.#inOrder(shelf).flatMap((entries) => entries.get(key) ?? []);
  }
}

function isOn({ backend }: Entry): (other: Entry) => boolean {
  return (other) => other.backend === backend;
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
