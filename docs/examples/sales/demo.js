// An operator's month, in the folder work/: the gateway is started once, and all else is a command or a saved file.
import { spawn, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { on, once } from 'node:events';
import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { connect } from 'mcp-keel/node';

const CLI = join(dirname(createRequire(import.meta.url).resolve('mcp-keel/package.json')), 'dist/cli.js');
const QUARTER = { from: '2026-01-01', to: '2026-03-31' };
const tokens = { FINANCE_TOKEN: randomUUID(), MARKETING_TOKEN: randomUUID() };

const work = join(import.meta.dirname, 'work');
rmSync(work, { recursive: true, force: true });
mkdirSync(work);
process.chdir(work);
for (const file of ['mcp.json', 'server.js']) copyFileSync(`../${file}`, file);
spawnSync(process.execPath, ['../seed.js', 'sales.db', 'standby.db'], { stdio: 'inherit' });

const step = (title) => console.log(`\n# ${title}`);

function keel(...args) {
  const { stdout, stderr } = spawnSync(process.execPath, [CLI, ...args], { encoding: 'utf8' });
  console.log(`$ mcp-keel ${args.map((arg) => (arg.includes(' ') ? `"${arg}"` : arg)).join(' ')}`);
  console.log((stdout + stderr).trimEnd());
}

function editServers(change) {
  const config = JSON.parse(readFileSync('mcp.json', 'utf8'));
  change(config.mcpServers);
  writeFileSync('mcp.json', JSON.stringify(config, null, 2));
}

step('Onboard: two tenants, each with a key');
const gateway = spawn(process.execPath, [CLI, 'gateway', 'mcp.json', '--http', '0', '--json'], {
  env: { ...process.env, ...tokens },
  stdio: ['ignore', 'ignore', 'pipe'],
});
process.on('exit', () => gateway.kill());
const log = on(createInterface(gateway.stderr), 'line', { close: ['close'] });

/** Waits for the gateway's next event of a type. */
async function event(wanted) {
  for (let next = await log.next(); !next.done; next = await log.next()) {
    const { type, error, ...rest } = JSON.parse(next.value[0]);
    if (error || type === 'fault') console.error((error ?? rest).message);
    if (type === wanted) return rest;
  }
  throw new Error('The gateway has ended');
}

const { url } = await event('listening');
const clients = {};
for (const tenant of ['finance', 'marketing']) {
  const headers = { authorization: `Bearer ${tokens[`${tenant.toUpperCase()}_TOKEN`]}` };
  clients[tenant] = await connect({ url, headers }, { name: `${tenant}-agent`, version: '1.0.0' });
  const { tools } = await clients[tenant].listTools();
  console.log(`${tenant} sees ${tools.map(({ name }) => name).join(', ')}`);
}

async function everyoneCalls(name) {
  for (const [tenant, client] of Object.entries(clients)) {
    const answer = client.callTool({ name, arguments: QUARTER }).then(({ content }) => content[0].text);
    console.log(`${tenant} calls ${name}: ${await answer.catch((error) => error.message)}`);
  }
}
await everyoneCalls('sales_customers');

step('Lock: from now on, only what was reviewed is served');
keel('lock', 'mcp.json');
await event('reload');
await everyoneCalls('sales_revenue');

step('A changed tool is held back until it is accepted');
const source = readFileSync('server.js', 'utf8');
writeFileSync('server-2.js', source.replace('Revenue by region, in cents', 'Net revenue by region, in cents'));
editServers(({ sales }) => sales.args.splice(0, 1, 'server-2.js'));
await event('reload');
await everyoneCalls('sales_revenue');
keel('status', 'mcp.json');
keel('accept', 'mcp.json', 'sales_revenue', '--reason', 'Only the wording');
await event('reload');
await everyoneCalls('sales_revenue');

step('A canary: a second implementation is compared, tried by one tenant, and rolled back');
writeFileSync('server-3.js', readFileSync('server-2.js', 'utf8').replace('2 DESC', '2 ASC'));
editServers((servers) => {
  const keel = { implements: 'sales', isolation: 'shared', only: ['revenue'] };
  servers.next = { command: 'node', args: ['server-3.js', 'standby.db'], keel };
});
await event('reload');
writeFileSync('samples.json', JSON.stringify([{ arguments: { from: '2026-04-01', to: '2026-04-30' } }]));
keel('compare', 'mcp.json', 'sales_revenue', 'samples.json');
keel('release', 'mcp.json', 'sales_revenue', '--tenant', 'marketing', '--reason', 'A trial');
await event('reload');
await everyoneCalls('sales_revenue');
keel('rollback', 'mcp.json', 'sales_revenue', '--reason', 'Its rows are in the wrong order');
await event('reload');
await everyoneCalls('sales_revenue');

step('A withdrawal');
keel('withdraw', 'mcp.json', 'sales_customers', '--reason', 'Names are under review');
await event('reload');
await everyoneCalls('sales_customers');
keel('restore', 'mcp.json', 'sales_customers');
await event('reload');

step('An outage: finance may use the standby, and marketing may not');
renameSync('sales.db', 'away.db');
await everyoneCalls('sales_revenue');
console.log(`GET /readyz: ${(await fetch(new URL('/readyz', url))).status}`);
renameSync('away.db', 'sales.db');

step('The report');
for (const client of Object.values(clients)) await client.close();
gateway.kill();
await once(gateway, 'exit');
keel('report', '--config', 'mcp.json', '--since', '30d', '--by', 'tenant');
