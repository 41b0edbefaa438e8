// A stdio server with the tasks of 2025-11-25. Each task is over by the time it is asked for, so only the client counts.
import { Server } from '../../dist/index.js';
import { serveStdio } from '../../dist/node.js';
import { INFO, textResult } from '../servers/catalog.js';

const server = new Server(INFO, { capabilities: { tools: {}, tasks: { requests: { tools: { call: {} } } } } });
const now = new Date().toISOString();
const task = (taskId, status) => ({
  taskId,
  status,
  createdAt: now,
  lastUpdatedAt: now,
  ttl: null,
  pollInterval: 1000,
});
const tools = [{ name: 'research', inputSchema: { type: 'object' }, execution: { taskSupport: 'required' } }];

server.handle('tools/list', () => ({ tools }));
server.handle('tools/call', ({ arguments: { topic } }) => ({ task: task(topic, 'working') }));
server.handle('tasks/get', ({ taskId }) => task(taskId, 'completed'));
server.handle('tasks/result', ({ taskId }) => textResult(`Report on ${taskId}`));
serveStdio(server);
