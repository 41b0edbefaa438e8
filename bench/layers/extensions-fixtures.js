// What the benchmark of skills and apps serves.
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';

export const SKILL_COUNT = 50;
export const GUIDE = 'Check each step against the policy, and then go on to the next.\n'.repeat(64);
export const skillUri = (index, file = 'SKILL.md') => `skill://skill-${index}/${file}`;

export const PAGE_URI = 'ui://bench/forecast.html';
export const PAGE = `<!doctype html>${'<p class="row">A line of a page with its script bundled in.</p>\n'.repeat(1600)}`;
export const APP = {
  name: 'forecast',
  inputSchema: z.object({ city: z.string() }),
  outputSchema: z.object({ summary: z.string(), hours: z.array(z.number()) }),
};
export const forecast = (city) => ({ summary: `Sunny in ${city}`, hours: [18, 19, 21, 24, 23, 20] });

/** A new folder of skills, each a `SKILL.md` and four references of 4 kB. */
export function writeSkills() {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-keel-bench-'));
  for (let index = 0; index < SKILL_COUNT; index++) {
    const name = `skill-${index}`;
    const head = `name: ${name}\ndescription: Does job ${index}. Use it when that job comes up.\nlicense: MIT\nmetadata:\n  version: "1.0"`;
    mkdirSync(join(folder, name, 'references'), { recursive: true });
    writeFileSync(join(folder, name, 'SKILL.md'), `---\n${head}\n---\n${GUIDE}`);
    for (const part of [1, 2, 3, 4]) writeFileSync(join(folder, name, `references/${part}.md`), GUIDE);
  }
  return folder;
}
