// The server that the official conformance suite tests. Usage: node server.ts PORT
import { Server } from 'mcp-keel';
import { serveHttp } from 'mcp-keel/node';
import { addContentFixtures } from './content-fixtures.ts';
import { addInputFixtures } from './input-fixtures.ts';
import { addProtocolFixtures } from './protocol-fixtures.ts';
import { addSkillFixtures } from './skills.ts';
import { addTaskFixtures } from './tasks-fixtures.ts';

const server = new Server({ name: 'mcp-keel-conformance', version: '1.0.0' }, { capabilities: { logging: {} } });
addContentFixtures(server);
addProtocolFixtures(server);
addInputFixtures(server);
await addSkillFixtures(server);
addTaskFixtures(server);

const { url } = await serveHttp(server, { port: Number(process.argv[2] ?? 3000) });
console.log(url);
