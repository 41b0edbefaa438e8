import type { BaseServer, MaybePromise, ResourceSettings } from '../../core.ts';
import { noop, quote } from '../../extend.ts';
import type { Skill } from './common/protocol.ts';
import { skillShelf } from './shelf.ts';
import { type SourceFile, type Tree, takeSnapshot } from './snapshot.ts';

/** The files of one or more skills by their paths, such as `refunds/SKILL.md`. */
export type SkillFiles = Readonly<Record<string, string | Uint8Array>>;

/** How a set of skills is served. `visible`, `scopes` and `cache` are the settings of each of its files. */
export interface SkillSettings<Context = unknown> extends ResourceSettings<Context> {
  /** With `acme/billing`, the skill `refunds` is at `skill://acme/billing/refunds`. */
  prefix?: string;
  /** Serves the sound skills, and tells `onError` of the others. Without it, one bad skill fails the whole set. */
  skipInvalid?: boolean;
}

/** A set of skills that a server serves. */
export interface ServedSkills {
  readonly skills: readonly Skill[];
  /** Reads the files again, and serves them in one step. If it rejects, the old ones stay. */
  reload(): Promise<void>;
  remove(): void;
}

/**
 * Serves skills from memory, in any runtime. Call it as often as you have sets of skills.
 *
 * @example
 * await serveSkills(server, { 'greet/SKILL.md': '---\nname: greet\ndescription: How to greet\n---\nSay hello.' });
 */
export function serveSkills<Context>(
  server: BaseServer<Context>,
  files: SkillFiles,
  settings?: SkillSettings<Context>,
): Promise<ServedSkills> {
  const readTree = () => new Map(Object.entries(files).map(([path, file]) => [checkedPath(path), copyOf(path, file)]));
  return serveTree(server, readTree, settings);
}

export async function serveTree<Context>(
  server: BaseServer<Context>,
  readTree: () => MaybePromise<Tree>,
  { prefix, skipInvalid, ...settings }: SkillSettings<Context> = {},
): Promise<ServedSkills> {
  if (prefix !== undefined) checkedPath(prefix);
  const shelf = server.install(skillShelf);
  let skills: readonly Skill[] = [];
  let isRemoved = false;
  // Reloads take turns, or a slow one could put older files in place of newer ones.
  let turn = Promise.resolve();

  async function load(): Promise<void> {
    const snapshot = await takeSnapshot(await readTree(), prefix);
    const { faults } = snapshot;
    if (skipInvalid) for (const fault of faults) server.report(new Error(`A skill is left out. ${fault}`));
    else if (faults.length > 0) throw new Error(['These skills cannot be served:', ...faults].join('\n  '));
    if (isRemoved) return;
    shelf.put(served, snapshot, settings as ResourceSettings);
    skills = snapshot.skills;
  }

  const served: ServedSkills = {
    get skills() {
      return skills;
    },
    reload() {
      const loading = turn.then(load);
      turn = loading.catch(noop);
      return loading;
    },
    remove() {
      isRemoved = true;
      skills = [];
      shelf.remove(served);
    },
  };
  await served.reload();
  return served;
}

function checkedPath(path: string): string {
  if (path.split('/').some((segment) => /^\.{0,2}$|\\/.test(segment))) {
    throw new TypeError(`${quote(path)} must be a plain relative path, such as "refunds/SKILL.md"`);
  }
  return path;
}

function copyOf(path: string, file: unknown): SourceFile {
  if (typeof file !== 'string' && !(file instanceof Uint8Array)) {
    throw new TypeError(`The file ${quote(path)} must be a string or a Uint8Array`);
  }
  const bytes = typeof file === 'string' ? new TextEncoder().encode(file) : new Uint8Array(file);
  return { size: bytes.length, read: () => bytes };
}
