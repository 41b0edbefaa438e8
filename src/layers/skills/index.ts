// mcp-keel/skills: the skills extension, for both roles. It needs the package `yaml`.
export { type SkillError, type SkillFile, type Skills, skillsOf } from './client.ts';
export { type Frontmatter, SKILLS_EXTENSION, type Skill, type SkillResource } from './common/protocol.ts';
export { type ServedSkills, type SkillFiles, type SkillSettings, serveSkills } from './server.ts';
