// Stands for `npx`: it runs the real server as its own child, and passes no signal on.
import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';

spawn(process.execPath, [fileURLToPath(new URL('stubborn.js', import.meta.url))], { stdio: 'inherit' });
