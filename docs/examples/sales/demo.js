// Two tenants with different rights reach the sales server through a gateway. Then the audit shows what they did.
import './seed.js';
import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { createGateway, Host, readConfig } from 'mcp-keel/host';
import { connect, serveHttp } from 'mcp-keel/node';

const config = await readConfig(`${import.meta.dirname}/mcp.json`);
rmSync(config.audit, { force: true });
const host = await new Host({ ...config, limits: { startWait: 30_000 } }).start();

// In earnest, `protect` of mcp-keel/auth verifies tokens and finds the tenant in them.
const callers = new Map(
  ['finance', 'marketing'].map((tenant) => [`Bearer ${randomUUID()}`, { id: `${tenant}-agent`, tenant }]),
);
const auth = { authenticate: (request) => callers.get(request.header('authorization')) ?? { status: 401 } };
const gateway = await serveHttp(createGateway(host), { port: 0, auth });

const quarter = { from: '2026-01-01', to: '2026-03-31' };
for (const [authorization, { id, tenant }] of callers) {
  const client = await connect({ url: gateway.url, headers: { authorization } }, { name: id, version: '1.0.0' });
  const show = async (answer) => console.log(`  ${await answer.catch((error) => `refused: ${error.message}`)}`);
  console.log(`${tenant} sees ${(await client.listTools()).tools.map(({ name }) => name).join(', ')}`);
  for (const name of ['sales_revenue', 'sales_customers']) {
    await show(client.callTool({ name, arguments: quarter }).then(({ content }) => content[0].text));
  }
  await show(client.readResource({ uri: 'sales://schema' }).then(({ contents }) => contents[0].text));
  const prompt = client.getPrompt({ name: 'sales_review', arguments: { quarter: 'Q1 2026' } });
  await show(prompt.then(({ messages }) => messages[0].content.text));
  await client.close();
}
await gateway.close();
await host.close();

const lines = readFileSync(config.audit, 'utf8').trim().split('\n');
console.table(
  lines.map((line) => JSON.parse(line)),
  ['caller', 'name', 'version', 'outcome', 'code', 'resultBytes', 'latencyMs'],
);
