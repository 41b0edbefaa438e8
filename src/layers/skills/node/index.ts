// mcp-keel/skills/node: skills from a folder.

import type { BaseServer } from '../../../core.ts';
import { quote } from '../../../extend.ts';
import { type ServedSkills, type SkillSettings, serveTree } from '../server.ts';
import { readFolder } from './folder.ts';

/**
 * Serves every skill in a folder and below it, or the folder itself if it has a `SKILL.md`. The files are read once,
 * and again on `reload()`. Names that start with a dot are left out, and nothing outside the folder is read.
 *
 * @example await serveSkillFolder(server, new URL('skills', import.meta.url));
 */
export async function serveSkillFolder<Context>(
  server: BaseServer<Context>,
  folder: string | URL,
  settings?: SkillSettings<Context>,
): Promise<ServedSkills> {
  const served = await serveTree(server, () => readFolder(folder), settings);
  // The folder may be filled before a reload, so this is no failure.
  if (served.skills.length === 0) {
    const rule = 'Each needs a SKILL.md, and names that start with a dot are left out';
    server.report(new Error(`No skill is served from ${quote(`${folder}`)}. ${rule}`));
  }
  return served;
}
