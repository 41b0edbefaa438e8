// Both roles of the skills extension, built on the public API as anyone's extension would be.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type Client, defineMethod, ErrorCode, RpcError, type Server } from 'mcp-keel';

const SKILLS = 'io.modelcontextprotocol/skills';
const ROOT = 'skill://release-notes';

interface SkillFile {
  uri: string;
  digest: string;
  size: number;
}

interface Skill {
  uri: string;
  frontmatter: Record<string, string>;
  resources: SkillFile[];
}

// Only the server has to declare this extension.
const fromSkillServer = { server: ['extensions', SKILLS], cacheable: true };
const listSkills = defineMethod<object, { skills: Skill[] }>({ method: 'skills/list', ...fromSkillServer });
const getSkill = defineMethod<{ uri: string }, { skill: Skill }>({ method: 'skills/get', ...fromSkillServer });

function describe(uri: string, text: string): SkillFile {
  return { uri, digest: `sha256:${createHash('sha256').update(text).digest('hex')}`, size: Buffer.byteLength(text) };
}

/** Serves one skill of two files. */
export function addSkillFixtures(server: Server): void {
  const frontmatter = { name: 'release-notes', description: 'Write release notes from commits' };
  const mimeType = 'text/markdown';
  const manifest = { uri: `${ROOT}/SKILL.md`, ...frontmatter, mimeType };
  const guide = { uri: `${ROOT}/references/STYLE.md`, name: 'STYLE.md', description: 'The house style', mimeType };
  const folder = { uri: `${ROOT}/references`, name: 'references', mimeType: 'inode/directory' };
  const files = [
    [manifest, `---\nname: ${frontmatter.name}\ndescription: ${frontmatter.description}\n---\n\nFollow the style.\n`],
    [guide, 'One line for each change.\n'],
  ] as const;
  const skill = { uri: manifest.uri, frontmatter, resources: files.map(([{ uri }, text]) => describe(uri, text)) };
  const folders = new Map<unknown, object[]>([
    [ROOT, [manifest, folder]],
    [folder.uri, [guide]],
  ]);

  for (const [resource, text] of files) server.resource(resource, () => text);
  server.declare({ extensions: { [SKILLS]: { directoryRead: true } } });
  server.handle(listSkills, () => ({ skills: [skill] }));
  server.handle(getSkill, ({ uri }) => {
    if (uri !== skill.uri) throw new RpcError(ErrorCode.InvalidParams, 'There is no such skill');
    return { skill };
  });
  server.handle('resources/directory/read', ({ uri }) => {
    if (!folders.has(uri)) throw new RpcError(ErrorCode.InvalidParams, 'There is no such directory');
    return { resources: folders.get(uri) };
  });
}

/** The skills that a server offers. None of their files is read. */
export async function skillsOf(client: Client): Promise<Skill[]> {
  return (await client.request(listSkills)).skills;
}

/** Reads a skill's files in order. Gives the URI of the first that differs from its entry, and reads no further. */
export async function firstTamperedFile(client: Client, skill: Skill): Promise<string | undefined> {
  for (const file of skill.resources) {
    const { contents } = await client.readResource({ uri: file.uri });
    const text = String(contents[0]?.text);
    const { digest, size } = describe(file.uri, text);
    if (digest !== file.digest || size !== file.size) return file.uri;
    if (file.uri === skill.uri && !isDeepStrictEqual(frontmatterOf(text), skill.frontmatter)) return file.uri;
  }
  return undefined;
}

/** The suite's frontmatter is flat, with one plain text to a line. */
function frontmatterOf(text: string): Record<string, string> {
  const block = text.split('---\n')[1] ?? '';
  return Object.fromEntries(Array.from(block.matchAll(/^([\w-]+): (.*)$/gm), ([, key, value]) => [key, value]));
}
