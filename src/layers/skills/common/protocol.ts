// The wire shapes and methods of the skills extension, for both roles.
import { defineMethod, type JsonObject, type Method, type Page, type Resource } from '../../../core.ts';

/** The id under which a server declares the extension. A client declares nothing. */
export const SKILLS_EXTENSION = 'io.modelcontextprotocol/skills';

/** The file that makes a folder a skill. */
export const SKILL_FILE = 'SKILL.md';

/** The head of a `SKILL.md`, with every field that its author wrote. */
export interface Frontmatter {
  name: string;
  description: string;
  [field: string]: unknown;
}

/** One file of a skill, as it is listed. */
export interface SkillResource {
  uri: string;
  /** `sha256:` and 64 hexadecimal digits, of the file's bytes. */
  digest: string;
  size: number;
}

/** A skill as it is listed. */
export interface Skill {
  /** That of its `SKILL.md`. */
  uri: string;
  frontmatter: Frontmatter;
  /** Every file, or `dynamic` where the server makes the files on demand and so has no digests. */
  resources: readonly SkillResource[] | 'dynamic';
}

interface SkillMethods {
  list: Method<JsonObject, Page & { skills: Skill[] }>;
  get: Method<JsonObject, { skill: Skill }>;
  readFolder: Method<JsonObject, Page & { resources: Resource[] }>;
}

export const methods: SkillMethods = /* @__PURE__ */ (() => {
  const server = ['extensions', SKILLS_EXTENSION];
  return {
    list: defineMethod({ method: 'skills/list', server, cacheable: true, items: 'skills', itemKey: 'uri' }),
    get: defineMethod({ method: 'skills/get', server, cacheable: true }),
    readFolder: defineMethod({
      method: 'resources/directory/read',
      server: [...server, 'directoryRead'],
      cacheable: true,
      items: 'resources',
      itemKey: 'uri',
    }),
  };
})();

/** The path or URI of the folder that holds a file. */
export function folderOf(path: string): string {
  return path.slice(0, Math.max(path.lastIndexOf('/'), 0));
}

/** The last segment of a path or URI. */
export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}
