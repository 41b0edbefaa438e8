// Installs the Python SDK twice: 1.x has FastMCP, and 2.x has its successor, which speaks 2026-07-28.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

const run = (command, ...args) => execFileSync(command, args, { stdio: 'inherit' });

for (const version of ['1.30.0', '2.4.1']) {
  const folder = join(import.meta.dirname, '.venv', version.split('.')[0]);
  const pip = join(folder, 'bin/pip');
  if (!existsSync(pip)) run('python3', '-m', 'venv', folder);
  run(pip, 'install', '--quiet', '--disable-pip-version-check', `mcp==${version}`);
}
