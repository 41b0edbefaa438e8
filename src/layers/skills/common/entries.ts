// The rules for a skill's entry, which can be checked before any file is read.
import type { Client, JsonObject } from '../../../core.ts';
import { isObject, messageOf, quote } from '../../../extend.ts';
import { type Frontmatter, folderOf, nameOf, SKILL_FILE, type Skill } from './protocol.ts';

const NAME = /^[a-z0-9]+(?:-[a-z0-9]+)*$/;
const MAX_NAME_LENGTH = 64;
const MAX_DESCRIPTION_LENGTH = 1024;
const MAX_COMPATIBILITY_LENGTH = 500;
const DIGEST = /^sha256:[\da-f]{64}$/;
/** A segment that is empty or only dots, a backslash, or a slash in disguise: each could lead a host astray on disk. */
const UNSAFE_PATH = /(?:^|\/)(?:\.|%2e){0,2}(?:\/|$)|\\|%(?:2f|5c|00)|\0/i;

/** The sound entries of a list. Each of the others goes to the client's `onError`. */
export function soundSkills(client: Client, entries: readonly Skill[]): Skill[] {
  return entries.filter((entry) => {
    try {
      return checkedSkill(entry);
    } catch (error) {
      client.report(new Error(`The skill ${quote(entry?.uri)} is left out of the list: ${messageOf(error)}`));
      return false;
    }
  });
}

/** Throws unless a value is a sound entry. The error completes a sentence about the skill. */
export function checkedSkill(value: unknown): Skill {
  if (!isObject(value)) throw new Error('it is not an object');
  const { uri, frontmatter, resources } = value;
  if (typeof uri !== 'string' || nameOf(uri) !== SKILL_FILE) throw new Error(`its uri must end in /${SKILL_FILE}`);
  if (!isObject(frontmatter)) throw new Error('it has no front matter');
  checkedFrontmatter(frontmatter, nameOf(folderOf(uri)));
  if (resources === 'dynamic') return value as unknown as Skill;
  if (!Array.isArray(resources)) throw new Error('its resources must be a list, or "dynamic"');
  const paths = new Set<string>();
  for (const file of resources) {
    const path = typeof file?.uri === 'string' ? pathIn(uri, file.uri) : undefined;
    if (path === undefined) throw new Error(`it lists ${quote(file?.uri)}, which is not in its folder`);
    if (paths.has(path)) throw new Error(`it lists ${quote(file.uri)} twice`);
    if (
      typeof file.digest !== 'string' ||
      !DIGEST.test(file.digest) ||
      !(Number.isSafeInteger(file.size) && file.size >= 0)
    ) {
      throw new Error(`it lists ${quote(file.uri)} without a SHA-256 digest and a size`);
    }
    paths.add(path);
  }
  if (!paths.has(SKILL_FILE)) throw new Error(`it does not list its own ${SKILL_FILE}`);
  return value as unknown as Skill;
}

/** Throws unless a head is that of a skill whose folder has the given name. */
export function checkedFrontmatter(head: JsonObject, folderName: string): Frontmatter {
  const { name, description } = head;
  if (typeof name !== 'string' || name.length > MAX_NAME_LENGTH || !NAME.test(name)) {
    const rule = `up to ${MAX_NAME_LENGTH} lower-case letters, digits and single inner hyphens`;
    throw new Error(`its name must be a text of ${rule}, not ${quote(name)}`);
  }
  if (name !== folderName) throw new Error(`its name is ${quote(name)}, but its folder is ${quote(folderName)}`);
  if (description != null && typeof description !== 'string') {
    throw new Error(`its description must be a text, not ${quote(description)}. Put it in quotes`);
  }
  if (!description?.trim()) throw new Error('it has no description');
  if (isLonger(description, MAX_DESCRIPTION_LENGTH)) {
    throw new Error(`its description is over ${MAX_DESCRIPTION_LENGTH} characters`);
  }
  return head as Frontmatter;
}

/** Throws unless the optional fields keep to the format. Only a server checks: some clients refuse a whole list over one. */
export function checkOptionalFields({ compatibility, metadata = {} }: Frontmatter): void {
  const isText = typeof compatibility === 'string' && compatibility !== '';
  if (compatibility !== undefined && (!isText || isLonger(compatibility, MAX_COMPATIBILITY_LENGTH))) {
    throw new Error(`its compatibility must be a text of 1 to ${MAX_COMPATIBILITY_LENGTH} characters`);
  }
  if (!isObject(metadata)) throw new Error('its metadata must be a mapping');
  for (const [key, value] of Object.entries(metadata)) {
    if (typeof value !== 'string')
      throw new Error(`its metadata ${quote(key)} must be a text. Put the value in quotes`);
  }
}

/** The format counts characters, of which some take two units of a string. */
function isLonger(text: string, limit: number): boolean {
  return text.length > limit && [...text.slice(0, 2 * limit + 1)].length > limit;
}

/** The decoded path of a URI inside a skill's folder, or nothing if it is not safely inside. */
export function pathIn(skillUri: string, uri: string): string | undefined {
  const root = skillUri.slice(0, -SKILL_FILE.length);
  const path = uri.slice(root.length);
  if (!uri.startsWith(root) || UNSAFE_PATH.test(path)) return undefined;
  try {
    return path.includes('%') ? decodeURIComponent(path) : path;
  } catch {
    // A server has listed a name such as "100%.md" as it is.
    return path;
  }
}

/** The URI that a link in a skill's text stands for. It may be a URI already, or a path such as `./forms/a b.md`. */
export function resolveLink(skillUri: string, target: string): string {
  if (target === '') return skillUri;
  if (target.includes('://')) return target;
  const segments = folderOf(skillUri).split('/');
  for (const segment of target.split('/')) {
    if (segment === '..') segments.pop();
    else if (segment !== '.') segments.push(segment);
  }
  return segments.join('/');
}
