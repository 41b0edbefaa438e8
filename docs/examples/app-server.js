// A counter that a host shows as a page. Give a host the command: node docs/examples/app-server.js
import { readFileSync } from 'node:fs';
import { Server } from 'mcp-keel';
import { appTool } from 'mcp-keel/apps';
import { serveStdio } from 'mcp-keel/node';

const server = new Server({ name: 'counter', version: '1.0.0' });
const html = readFileSync(new URL('app-page.html', import.meta.url), 'utf8');
let count = 0;

appTool(
  server,
  { name: 'show-counter', description: 'Shows the counter' },
  { page: { html, prefersBorder: true }, text: (result) => `The counter is at ${result.count}` },
  () => ({ structuredContent: { count } }),
);

// The page's button calls this tool. The model is not told of it.
appTool(server, { name: 'add-one' }, { visibility: ['app'] }, () => ({ structuredContent: { count: ++count } }));

serveStdio(server);
