// The same skills and app on each engine: node extensions-server.js ENGINE TRANSPORT FOLDER
import { INFO } from '../servers/catalog.js';
import { APP, forecast, PAGE, PAGE_URI } from './extensions-fixtures.js';

const [engine, transport, folder] = process.argv.slice(2);

async function keel() {
  const { Server } = await import('../../dist/index.js');
  const { serveHttp, serveStdio } = await import('../../dist/node.js');
  const { serveSkillFolder } = await import('../../dist/skills-node.js');
  const { appTool } = await import('../../dist/apps.js');
  const server = new Server(INFO);
  await serveSkillFolder(server, folder);
  const app = { page: { uri: PAGE_URI, html: PAGE }, text: ({ summary }) => summary };
  appTool(server, APP, app, ({ city }) => ({ structuredContent: forecast(city) }));
  if (transport === 'http') return (await serveHttp(server, { port: 0 })).url;
  serveStdio(server);
}

async function official() {
  const { createMcpHandler, McpServer } = await import('@modelcontextprotocol/server');
  const { loadSkills } = await import('@modelcontextprotocol/server/ext/skills/node');
  const apps = await import('@modelcontextprotocol/ext-apps/server');
  const extensions = [await loadSkills(folder)];
  function build() {
    const server = new McpServer(INFO, { extensions });
    const { name, ...definition } = APP;
    apps.registerAppTool(server, name, { ...definition, _meta: { ui: { resourceUri: PAGE_URI } } }, ({ city }) => {
      const structuredContent = forecast(city);
      return { content: [{ type: 'text', text: structuredContent.summary }], structuredContent };
    });
    apps.registerAppResource(server, name, PAGE_URI, {}, () => ({
      contents: [{ uri: PAGE_URI, mimeType: apps.RESOURCE_MIME_TYPE, text: PAGE }],
    }));
    return server;
  }
  if (transport === 'http') {
    const { toNodeHandler } = await import('@modelcontextprotocol/node');
    return (await import('../servers/listen.js')).listenNode(toNodeHandler(createMcpHandler(build)));
  }
  (await import('@modelcontextprotocol/server/stdio')).serveStdio(build);
}

const url = await { keel, official }[engine]();
if (url) process.send({ value: url });
