import { type CallOptions, type Client, McpError, type ReadResourceResult, type Resource } from '../../core.ts';
import { canonicalJson, fromBase64, messageOf, quote } from '../../extend.ts';
import { digestOf, textOf } from './bytes.ts';
import { checkedSkill, pathIn, resolveLink, soundSkills } from './common/entries.ts';
import { methods, SKILL_FILE, type Skill, type SkillResource } from './common/protocol.ts';
import { splitSkillFile } from './frontmatter.ts';

/** A file of a skill that has passed every check. */
export interface SkillFile {
  uri: string;
  mimeType: string | undefined;
  bytes: Uint8Array;
  /** Where the file is UTF-8 text. */
  text: string | undefined;
  /** For the skill's own `SKILL.md`: the instructions, which follow the front matter. */
  body: string | undefined;
}

/** A file differs from its skill's entry. Do not use it: get the entry again, and have the user approve that. */
export type SkillError = McpError & { readonly check: 'unlisted' | 'size' | 'digest' | 'frontmatter' };

/** The skills of the server that a client talks to. No file is fetched before `read` asks for it. */
export interface Skills {
  /** All pages. A server may list only some of its skills. An entry that is unsound is left out, and goes to `onError`. */
  list(options?: CallOptions): Promise<Skill[]>;
  /** One skill by the URI of its `SKILL.md`, listed or not. */
  get(uri: string, options?: CallOptions): Promise<Skill>;
  /** Reads a file and checks it against the entry. `link` is a path in the skill or a URI, and by default `SKILL.md`. */
  read(skill: Skill, link?: string, options?: CallOptions): Promise<SkillFile>;
  /** The files and folders directly in a folder, as the server has them now. */
  readFolder(uri: string, options?: CallOptions): Promise<Resource[]>;
}

/**
 * @example
 * const skills = skillsOf(client);
 * for (const skill of await skills.list()) console.log((await skills.read(skill)).body);
 */
export function skillsOf(client: Client): Skills {
  for (const method of Object.values(methods)) client.declare(method);
  return {
    async list(options) {
      return soundSkills(client, (await client.list(methods.list, undefined, options)).skills);
    },

    async get(uri, options) {
      const { method } = methods.get;
      const { skill } = await client.request(methods.get, { uri }, options);
      try {
        if (checkedSkill(skill).uri !== uri) throw new Error(`the server gave ${quote(skill.uri)} in its place`);
        return skill;
      } catch (error) {
        const message = `The skill ${quote(uri)} cannot be used: ${messageOf(error)}`;
        throw new McpError('protocol', 'answered', message, { method, data: skill });
      }
    },

    async read(skill, link = SKILL_FILE, options = {}) {
      const { uri, listed } = locate(skill, link);
      const result = await client.readResource({ uri }, options);
      try {
        return await verified(skill, uri, listed, result);
      } catch (error) {
        // The client's cache may hold the file as it was before the entry was made.
        if (!result.ttlMs || options.cache === false) throw error;
        return verified(skill, uri, listed, await client.readResource({ uri }, { ...options, cache: false }));
      }
    },

    readFolder: async (uri, options) => (await client.list(methods.readFolder, { uri }, options)).resources,
  };
}

/** A `#` starts a fragment, as in `guide.md#top`, unless the entry has a file with it in its name, such as `C#.md`. */
function locate(skill: Skill, link: string): { uri: string; listed?: SkillResource } {
  const { resources } = skill;
  const bare = resolveLink(skill.uri, link.replace(/#.*/s, ''));
  for (const uri of resources === 'dynamic' ? [bare] : [resolveLink(skill.uri, link), bare]) {
    const path = pathIn(skill.uri, uri);
    if (path === undefined) continue;
    if (resources === 'dynamic') return { uri: path === SKILL_FILE ? skill.uri : uri };
    // A link and an entry may spell a path with different escapes, and macOS may store an accent apart from its letter.
    const listed =
      resources.find((file) => file.uri === uri) ??
      resources.find((file) => pathIn(skill.uri, file.uri) === path) ??
      resources.find((file) => pathIn(skill.uri, file.uri)?.normalize() === path.normalize());
    if (listed) return { uri: path === SKILL_FILE ? skill.uri : listed.uri, listed };
  }
  throw failed('unlisted', bare, `it is not a file of ${quote(skill.uri)}`);
}

async function verified(
  skill: Skill,
  uri: string,
  listed: SkillResource | undefined,
  { contents }: ReadResourceResult,
): Promise<SkillFile> {
  const content = contents.find((each) => each?.uri === uri) ?? contents[0];
  const bytes = bytesOf(content);
  if (!bytes) throw failed('size', uri, 'the server gave neither text nor Base64 for it');
  if (listed && bytes.length !== listed.size)
    throw failed('size', uri, `it has ${bytes.length} bytes, not ${listed.size}`);
  if (listed && (await digestOf(bytes)) !== listed.digest)
    throw failed('digest', uri, 'its digest is not the listed one');
  const text = typeof content?.text === 'string' ? content.text : textOf(bytes);
  const body = uri === skill.uri ? verifiedBody(skill, text ?? '') : undefined;
  return { uri, mimeType: content?.mimeType, bytes, text, body };
}

function bytesOf(content: { text?: unknown; blob?: unknown } | undefined): Uint8Array | undefined {
  if (typeof content?.text === 'string') return new TextEncoder().encode(content.text);
  try {
    return typeof content?.blob === 'string' ? fromBase64(content.blob) : undefined;
  } catch {
    return undefined;
  }
}

function verifiedBody(skill: Skill, text: string): string {
  try {
    const { head, body } = splitSkillFile(text);
    if (canonicalJson(head) !== canonicalJson(skill.frontmatter))
      throw new Error('its front matter is not the listed one');
    return body;
  } catch (error) {
    throw failed('frontmatter', skill.uri, messageOf(error));
  }
}

function failed(check: SkillError['check'], uri: string, fault: string): SkillError {
  const outcome = check === 'unlisted' ? 'not-sent' : 'answered';
  const message = `The skill file ${quote(uri)} must not be used: ${fault}`;
  return Object.assign(new McpError('protocol', outcome, message, { method: 'resources/read' }), { check });
}
