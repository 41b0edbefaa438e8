// The skills that the suite's server scenarios read, and what its client scenarios have us do with theirs.
import type { Client, Server } from 'mcp-keel';
import { serveSkills, skillsOf } from 'mcp-keel/skills';

export function addSkillFixtures(server: Server): Promise<unknown> {
  return serveSkills(server, {
    'release-notes/SKILL.md':
      '---\nname: release-notes\ndescription: Write release notes from commits\n---\n\nFollow the style.\n',
    'release-notes/references/STYLE.md': 'One line for each change.\n',
  });
}

/** Reads each skill's files in order, up to the first that differs from its entry. */
export async function loadSkills(client: Client): Promise<void> {
  const skills = skillsOf(client);
  for (const skill of await skills.list()) {
    try {
      for (const { uri } of skill.resources === 'dynamic' ? [skill] : skill.resources) await skills.read(skill, uri);
      console.log(`Loaded ${skill.uri}`);
    } catch (error: any) {
      if (!error.check) throw error;
      console.log(error.message);
    }
  }
}
