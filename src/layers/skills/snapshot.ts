// Reads a tree of files into skills. What is served is this copy, so a file can never differ from its digest.
import type { MaybePromise, Resource } from '../../core.ts';
import { deepFreeze, messageOf, noop, printable, quote } from '../../extend.ts';
import { digestOf, textOf } from './bytes.ts';
import { checkedFrontmatter, checkOptionalFields } from './common/entries.ts';
import { folderOf, nameOf, SKILL_FILE, type Skill } from './common/protocol.ts';
import { checkWholeDescription, splitSkillFile } from './frontmatter.ts';
import { mediaTypeOf } from './media-types.ts';

/** What every host must accept of one skill. */
const MAX_FILES = 512;
const MAX_BYTES = 16_777_216;
/** Far below the number of files that any system lets a process have open. */
const FILES_AT_ONCE = 32;
/** In the wrong case, or with the second ending that an editor on Windows adds unseen. */
const MISSPELT_SKILL_FILE = /^skill\.md(?:\.(?:md|txt))?$/i;

/** A file that is read only if a skill holds it. */
export interface SourceFile {
  readonly size: number;
  read(): MaybePromise<Uint8Array>;
  /** Why this path could not be looked into, where it may be a folder with skills in it. */
  readonly obstacle?: unknown;
}

/** Files by their paths, with `/` between folders. */
export type Tree = ReadonlyMap<string, SourceFile>;

export interface ServedFile {
  readonly resource: Resource;
  readonly digest: string;
  readonly content: string | Uint8Array;
}

export interface Snapshot {
  readonly skills: Skill[];
  /** By URI. A nested skill shares its files with the one around it. */
  readonly files: Map<string, ServedFile>;
  /** One line for each skill that is left out. */
  readonly faults: string[];
}

export async function takeSnapshot(tree: Tree, prefix: string | undefined): Promise<Snapshot> {
  const bySkill = pathsBySkill(tree);
  const snapshot: Snapshot = { skills: [], files: new Map(), faults: missedSkills(tree, bySkill) };
  // A tree that is itself a skill has no folder to name it, so its front matter does.
  const top = [prefix, await ownName(tree)].filter((part) => part !== undefined);
  const uriOf = (path: string) => `skill://${[...top, path].join('/').split('/').map(encodeURIComponent).join('/')}`;

  const fitting = [...bySkill].filter(([manifest, paths]) => {
    const excess = excessOf(paths.map((path) => tree.get(path) as SourceFile));
    if (excess) snapshot.faults.push(faultOf(manifest, excess));
    return !excess;
  });
  const loaded = await loadAll(new Set(fitting.flatMap(([, paths]) => paths)), async (path) =>
    load(tree, path, uriOf(path)),
  );

  for (const [manifest, paths] of fitting) {
    try {
      const files = new Map<string, ServedFile>();
      for (const path of paths) {
        const file = await (loaded.get(path) as Promise<ServedFile>);
        files.set(file.resource.uri, file);
      }
      snapshot.skills.push(describe(uriOf(manifest), files));
      for (const [uri, file] of files) snapshot.files.set(uri, file);
    } catch (error) {
      snapshot.faults.push(faultOf(manifest, error));
    }
  }
  return snapshot;
}

/** Loads a few files at a time, and gives the settled outcome for each path. */
async function loadAll(
  paths: ReadonlySet<string>,
  loadOne: (path: string) => Promise<ServedFile>,
): Promise<Map<string, Promise<ServedFile>>> {
  const outcomes = new Map<string, Promise<ServedFile>>();
  const remaining = paths.values();
  async function takeTurns(): Promise<void> {
    for (const path of remaining) {
      const outcome = loadOne(path);
      outcomes.set(path, outcome);
      await outcome.catch(noop);
    }
  }
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, takeTurns));
  return outcomes;
}

function faultOf(path: string, error: unknown): string {
  return printable(`${path}: ${messageOf(error)}`);
}

function excessOf(files: readonly SourceFile[]): string | undefined {
  if (files.length > MAX_FILES) return `its skill has ${files.length} files, over the limit of ${MAX_FILES}`;
  const size = files.reduce((sum, file) => sum + file.size, 0);
  return size > MAX_BYTES ? `its skill has ${size} bytes, over the limit of ${MAX_BYTES}` : undefined;
}

/** Names what belongs to no skill and yet was probably meant as one, so that it is not left out in silence. */
function missedSkills(tree: Tree, bySkill: ReadonlyMap<string, string[]>): string[] {
  const held = new Set([...bySkill.values()].flat());
  return [...tree.keys()].sort().flatMap((path) => {
    const { obstacle } = tree.get(path) as SourceFile;
    if (held.has(path)) return [];
    if (obstacle) return [faultOf(path, obstacle)];
    return MISSPELT_SKILL_FILE.test(nameOf(path)) ? [faultOf(path, `it must be named exactly ${SKILL_FILE}`)] : [];
  });
}

/** For each `SKILL.md`, the paths of all files in its folder and below. */
function pathsBySkill(tree: Tree): Map<string, string[]> {
  const paths = [...tree.keys()].sort();
  const skills = new Map(paths.filter((path) => nameOf(path) === SKILL_FILE).map((path) => [path, [] as string[]]));
  for (const path of paths) {
    skills.get(SKILL_FILE)?.push(path);
    for (let folder = folderOf(path); folder; folder = folderOf(folder))
      skills.get(`${folder}/${SKILL_FILE}`)?.push(path);
  }
  return skills;
}

async function ownName(tree: Tree): Promise<string | undefined> {
  const file = tree.get(SKILL_FILE);
  if (!file || file.size > MAX_BYTES) return undefined;
  try {
    return `${splitSkillFile(textOf(await file.read()) ?? '').head.name}`;
  } catch {
    // The same fault comes up again, and is named, when the skill is read.
    return undefined;
  }
}

async function load(tree: Tree, path: string, uri: string): Promise<ServedFile> {
  let bytes: Uint8Array;
  try {
    if (path.includes('\\')) throw new Error('clients refuse a skill that has a backslash in a name');
    bytes = await (tree.get(path) as SourceFile).read();
  } catch (cause) {
    throw new Error(`${quote(path)} cannot be served: ${messageOf(cause)}`, { cause });
  }
  const text = textOf(bytes);
  const resource = { uri, name: nameOf(path), mimeType: mediaTypeOf(path, text !== undefined), size: bytes.length };
  return { resource, digest: await digestOf(bytes), content: text ?? bytes };
}

/** Makes a skill's entry, and gives the resource of its `SKILL.md` the skill's name and description. */
function describe(uri: string, files: ReadonlyMap<string, ServedFile>): Skill {
  const { content, resource } = files.get(uri) as ServedFile;
  if (typeof content !== 'string') throw new Error('it is not UTF-8 text. Save it in that encoding');
  const { head, body } = splitSkillFile(content);
  checkWholeDescription(content.slice(0, content.length - body.length));
  const frontmatter = checkedFrontmatter(head, decodeURIComponent(nameOf(folderOf(uri))));
  checkOptionalFields(frontmatter);
  Object.assign(resource, { name: frontmatter.name, description: frontmatter.description });
  const resources = Array.from(files, ([uri, file]) => ({
    uri,
    digest: file.digest,
    size: file.resource.size as number,
  }));
  return deepFreeze({ uri, frontmatter, resources });
}
