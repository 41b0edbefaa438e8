// Serves the skills in a folder, and reads them as a host would. Run it with: node docs/examples/skills.js
import { Client, connectInMemory, Server } from 'mcp-keel';
import { skillsOf } from 'mcp-keel/skills';
import { serveSkillFolder } from 'mcp-keel/skills/node';

const server = new Server({ name: 'shop', version: '1.0.0' });
await serveSkillFolder(server, new URL('skills/', import.meta.url));

const client = await connectInMemory(server, new Client({ name: 'agent', version: '1.0.0' }));
const skills = skillsOf(client);
for (const { frontmatter } of await skills.list()) console.log(`${frontmatter.name}: ${frontmatter.description}`);

// Each read is checked against the entry.
const refunds = await skills.get('skill://refunds/SKILL.md');
console.log((await skills.read(refunds)).body);
console.log((await skills.read(refunds, 'templates/letter.md')).text);
await client.close();
