// node .config/install.js FOLDER: installs a suite's own packages, unless they are there. It needs no POSIX shell.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

const [folder] = process.argv.slice(2);
if (!existsSync(join(folder, 'node_modules'))) execSync('npm ci --prefix .', { cwd: folder, stdio: 'inherit' });
