// Calls a tool that runs only as a task of 2025-11-25. Give it the command that starts server-everything:
//   node docs/examples/research-task.js npx -y @modelcontextprotocol/server-everything
import { connect } from 'mcp-keel/node';
import { followTasks } from 'mcp-keel/tasks';

const [command, ...args] = process.argv.slice(2);
if (!command) throw new Error('Give the command that starts server-everything');

const client = await connect({ command, args }, { name: 'researcher', version: '1.0.0' });
const tasks = followTasks(client);

const { task, result } = await tasks.start({ name: 'simulate-research-query', arguments: { topic: 'keels' } });
const { content } = task
  ? await tasks.result(task.taskId, {
      onStatus: ({ status, statusMessage = '' }) => console.log(status, statusMessage),
    })
  : result;
for (const block of content) if (block.type === 'text') console.log(block.text);
await client.close();
