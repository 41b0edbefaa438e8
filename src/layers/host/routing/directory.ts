// Which server has which name, as the servers' first connections list them, and what is amiss in that.
import { quote } from '../../../extend.ts';
import { LOCAL } from '../config/options.ts';
import { splitName } from '../names.ts';
import type { Events } from '../records/events.ts';
import type { Backend } from '../servers/backend.ts';
import type { ToolVersion } from '../servers/catalog.ts';

export class Directory {
  /** A tool for each name that a caller may use. The server that has a name first keeps it. */
  readonly tools = new Map<string, ToolVersion>();
  /** Names that two tools claim, each as a sentence. */
  readonly #collisions = new Set<string>();
  readonly #backends: ReadonlyMap<string, Backend>;
  readonly #events: Events;

  constructor(backends: ReadonlyMap<string, Backend>, events: Events) {
    this.#backends = backends;
    this.#events = events;
  }

  /** The servers that things are named after, in the order of the options. */
  primaries(): Backend[] {
    return [...this.#backends.values()].filter(
      ({ settings }) => settings.implements === undefined && !settings.disabled,
    );
  }

  /** The servers that could have a tool or prompt of this name for some caller. */
  sourcesOf(name: string): Backend[] {
    return this.primaries().filter(
      ({ family: { prefix, aliases }, settings: { tools = {} } }) =>
        prefix === '' ||
        aliases.some((alias) => name.startsWith(`${alias}_`)) ||
        Object.values(tools).some((marks) => marks.name === name),
    );
  }

  /** Whether another tool has this one's name, so that it is left out. */
  isOutranked(tool: ToolVersion): boolean {
    const isRival = (other: ToolVersion | undefined) => other !== undefined && other.family !== tool.family;
    const holder = this.tools.get(tool.listedName);
    return isRival(holder) || isRival(this.tools.get(tool.name)) || (holder !== undefined && holder.name !== tool.name);
  }

  /** Starts afresh, after the options have changed. */
  rebuild(): void {
    this.tools.clear();
    this.#collisions.clear();
    for (const backend of this.#backends.values()) this.update(backend);
  }

  /** Takes in what a server's first connection lists now. */
  update(backend: Backend): void {
    const family = backend.family.name;
    for (const [name, tool] of this.tools) if (tool.family === family) this.tools.delete(name);
    const members = [...this.#backends.values()].filter((each) => each.family.name === family);
    // The primary comes last, and so stands for a tool that a second implementation has too.
    for (const { first } of members.sort((a, b) => Number(a.name === family) - Number(b.name === family))) {
      for (const [name, tool] of first.catalog.toolsByName) {
        if ((this.tools.get(name)?.family ?? family) === family) this.tools.set(name, tool);
      }
    }
    for (const tool of backend.first.catalog.tools.filter((each) => this.isOutranked(each))) {
      const rival = this.tools.get(tool.listedName) as ToolVersion;
      const message = `${quote(tool.listedName)} is the name of a tool of ${rival.family} and of one of ${family}. Give one a "prefix" or a "name"`;
      this.#collisions.add(message);
      this.#events.tellOnce('collision', message, backend.name);
    }
    for (const other of this.primaries().filter((each) => each !== backend)) {
      this.#reportOverlap(backend, other);
      this.#reportOverlap(other, backend);
    }
  }

  /** What the options say of tools that the servers do not have, and the names that two tools have. Each is a sentence. */
  mistakes(): string[] {
    const surveyed = [...this.#backends.values()].filter(({ isSurveyed }) => isSurveyed);
    const unmarked = surveyed
      .filter(({ first }) => first.catalog.missingTools.length > 0)
      .map(
        ({ name, first }) =>
          `${name} has marks for tools that it does not list: ${quote(first.catalog.missingTools, 1000)}`,
      );
    const replacements = [...this.#backends.values()].flatMap(({ name, settings }) =>
      [settings, ...Object.values(settings.tools ?? {})].flatMap(({ replacement }) =>
        replacement && this.#lacks(replacement)
          ? `${name} has the replacement ${quote(replacement)}, which no server lists`
          : [],
      ),
    );
    return [...this.#collisions, ...unmarked, ...new Set(replacements)];
  }

  /** Whether a tool is known not to be there. The host's own may be added at any time. */
  #lacks(name: string): boolean {
    const { server = LOCAL, rest = '' } =
      splitName(
        name,
        this.primaries().map(({ family }) => family),
      ) ?? {};
    const backend = server === LOCAL ? undefined : this.#backends.get(server);
    return backend?.isSurveyed === true && !this.tools.has(name) && !backend.settings.tools?.[rest]?.optional;
  }

  /** Reports the first URI that one server lists and another serves too. */
  #reportOverlap(lister: Backend, other: Backend): void {
    const { uris } = other.first.catalog;
    const uri = lister.first.catalog.resources.find(({ key }) => uris.match(key))?.key;
    if (uri === undefined) return;
    const isListed = uris.match(uri)?.value.kind === 'resources';
    const [a, b] = this.primaries().filter((each) => each === lister || each === other) as [Backend, Backend];
    const message = isListed
      ? `${a.name} and ${b.name} both offer ${quote(uri)}. A tenant that may use both gets it from ${a.name}`
      : `${lister.name} lists ${quote(uri)}, which fits a template of ${other.name}. A tenant that may use both gets it from ${lister.name}`;
    this.#events.tellOnce('collision', message, lister.name);
  }
}
