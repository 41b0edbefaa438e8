// A small server on stdio. With `--http PORT` it serves HTTP instead.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Server, ToolError } from 'mcp-keel';
import { serveHttp, serveStdio } from 'mcp-keel/node';

const notes = new Map([['welcome', 'Hello from mcp-keel']]);
const server = new Server({ name: 'notes', version: '1.0.0' });
const byTitle = /** @type {const} */ ({
  type: 'object',
  properties: { title: { type: 'string' } },
  required: ['title'],
});

server.tool({ name: 'read', description: 'Read a note', inputSchema: byTitle }, ({ title }) => {
  const text = notes.get(title);
  if (text === undefined) throw new ToolError(`There is no note "${title}"`, { code: 'not_found' });
  return text;
});

server.tool({ name: 'delete', description: 'Delete a note, after asking', inputSchema: byTitle }, ({ title }, call) => {
  const answer = call.elicit('sure', {
    message: `Delete "${title}"?`,
    requestedSchema: { type: 'object', properties: { yes: { type: 'boolean' } }, required: ['yes'] },
  });
  if (!answer) return call.needInput();
  return answer.content?.yes && notes.delete(title) ? 'Deleted' : 'Nothing was deleted';
});

server.tool(
  {
    name: 'reindex',
    description: 'Rebuild the index, slowly',
    inputSchema: { type: 'object', properties: { steps: { type: 'integer', minimum: 1 } }, required: ['steps'] },
  },
  async ({ steps }, call) => {
    for (let step = 1; step <= steps; step++) {
      call.progress(step, steps);
      await sleep(30, undefined, { signal: call.signal });
    }
    return `Indexed in ${steps} steps`;
  },
);

server.resourceTemplate({ uriTemplate: 'notes://{title}', name: 'note', mimeType: 'text/plain' }, ({ title }) =>
  notes.get(title),
);

const { http } = parseArgs({ options: { http: { type: 'string' } } }).values;
if (http === undefined) await serveStdio(server);
else console.log((await serveHttp(server, { port: Number(http) })).url);
