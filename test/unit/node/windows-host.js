// Starts a server as if on Windows, and prints its id. At the end of its input, it ends that server in good order.
import { spawnServer } from 'mcp-keel/node';

// Loaded first, so that the library still starts programs in the way of the real system.
await import('cross-spawn');
Object.defineProperty(process, 'platform', { value: 'win32' });
const env = { path: '/own/bin', Extra: 'yes', temp: undefined };
const script = 'console.log(JSON.stringify(process.env)); process.stdin.resume()';
const { child, endTree } = await spawnServer({ command: process.execPath, args: ['-e', script], env });
child.stdout.once('data', (text) => console.log(JSON.stringify({ pid: child.pid, env: JSON.parse(text) })));
process.stdin.on('end', endTree).resume();
