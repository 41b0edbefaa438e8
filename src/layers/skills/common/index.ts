// What the command and other layers may know of skills. It is no entry of the package, and does not import `yaml`.
export { checkedSkill, soundSkills } from './entries.ts';
export { methods as skillMethods, SKILLS_EXTENSION, type Skill } from './protocol.ts';
