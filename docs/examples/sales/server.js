// node server.js DATABASE: a read-only sales server. It knows nothing of tenants: who may use what is the host's business.
import { existsSync } from 'node:fs';
import { Server, ToolError } from 'mcp-keel';
import { serveStdio } from 'mcp-keel/node';
import sqlite from 'node-sqlite3-wasm';

const file = process.argv[2];
const server = new Server({ name: 'sales', version: '1.0.0' });

const day = { type: 'string', pattern: '^\\d{4}-\\d{2}-\\d{2}$', description: 'YYYY-MM-DD, included' };
const period = { type: 'object', properties: { from: day, to: day }, required: ['from', 'to'] };

function query(sql, values) {
  if (!existsSync(file)) throw new ToolError('The database is away', { code: 'unavailable' });
  const database = new sqlite.Database(file, { readOnly: true });
  try {
    return database.all(sql, values);
  } finally {
    database.close();
  }
}

/** `column` is ours. What a caller sends reaches SQLite only as a bound value. */
function totalsBy(column, { from, to }) {
  if (from > to) throw new ToolError('The period ends before it starts', { code: 'bad_arguments' });
  const sql = `SELECT ${column}, sum(cents) AS cents FROM orders WHERE day BETWEEN ? AND ? GROUP BY 1 ORDER BY 2 DESC`;
  return { structuredContent: { rows: query(sql, [from, to]) } };
}

server.tool({ name: 'revenue', description: 'Revenue by region, in cents', inputSchema: period }, (args) =>
  totalsBy('region', args),
);
server.tool({ name: 'customers', description: 'Revenue by customer, in cents', inputSchema: period }, (args) =>
  totalsBy('customer', args),
);
server.resource(
  { name: 'schema', uri: 'sales://schema', mimeType: 'application/sql' },
  () => query("SELECT sql FROM sqlite_schema WHERE name = 'orders'")[0].sql,
);
server.prompt(
  { name: 'review', description: 'Review a quarter', arguments: [{ name: 'quarter', required: true }] },
  ({ quarter }) => `Get the revenue by region for ${quarter}, and say which region needs attention.`,
);

await serveStdio(server);
