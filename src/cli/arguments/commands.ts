// Every subcommand, as data. Parsing and help are both made from it.
import type { Invocation } from './invocation.ts';
import type { Syntax } from './options.ts';

/** One subcommand. */
export interface Command extends Syntax {
  readonly summary: string;
  readonly notes?: string;
  readonly examples: readonly string[];
  /** Loads only what it needs, and resolves to the exit code. */
  run(invocation: Invocation): Promise<number>;
}

const TO_A_SERVER = ['json', 'header', 'revision', 'timeout'] as const;
const BY_NAME = ['config', 'server'] as const;
const ONE_REQUEST = [...TO_A_SERVER, ...BY_NAME, 'verbose', 'root'] as const;
const WITH_SERVERS = ['json', 'revision', 'timeout'] as const;
const changes = () => import('../commands/releases/changes.ts');
const VERSION_NOTE =
  'VERSION is the start of one that status shows, and is needed only if TOOL has several candidates.';
const JSON_NOTE = 'JSON is an object of arguments, or @FILE, or - for stdin.';

/** The subcommands, by name. */
export const COMMANDS: Readonly<Record<string, Command>> = {
  inspect: {
    usage: 'TARGET',
    summary: 'Show what a server speaks and offers, and its faults',
    notes: 'It calls no tool, and exits with 1 if it finds a fault.',
    options: [...TO_A_SERVER, ...BY_NAME, 'verbose'],
    examples: ['-- node server.js', 'https://example.com/mcp --json', '--config .mcp.json --server notes'],
    run: async (invocation) => (await import('../commands/inspect/inspect.ts')).inspect(invocation),
  },
  call: {
    usage: 'TOOL [JSON] TARGET',
    summary: 'Call a tool',
    notes: `${JSON_NOTE} Ctrl-C cancels the call.`,
    options: ONE_REQUEST,
    examples: [`echo '{"text":"hi"}' -- node server.js`, 'search @query.json http://localhost:3000/mcp'],
    run: async (invocation) => (await import('../commands/request.ts')).call(invocation),
  },
  read: {
    usage: 'URI TARGET',
    summary: 'Read a resource',
    options: [...ONE_REQUEST, 'raw'],
    examples: ['note://logo -- node server.js > logo.png'],
    run: async (invocation) => (await import('../commands/request.ts')).read(invocation),
  },
  prompt: {
    usage: 'NAME [JSON] TARGET',
    summary: 'Get a prompt',
    notes: JSON_NOTE,
    options: ONE_REQUEST,
    examples: [`review '{"code":"x = 1"}' -- node server.js`],
    run: async (invocation) => (await import('../commands/request.ts')).prompt(invocation),
  },
  tap: {
    usage: 'TARGET',
    summary: 'Log all that passes between a host and its server',
    notes: "Give this to the host in place of the server's command. With --http, give it the URL that is shown.",
    options: ['log', 'transcript', 'http', 'json', 'header', ...BY_NAME],
    examples: ['--log mcp.log -- node server.js', '--http 3001 --transcript a.transcript http://localhost:3000/mcp'],
    run: async (invocation) => (await import('../commands/tap/tap.ts')).tap(invocation),
  },
  replay: {
    usage: 'FILE… TARGET',
    summary: 'Run transcripts, and show the differences',
    notes: 'A folder stands for the .transcript files under it. Here, --timeout is for each line (5s).',
    options: ['ignore', 'silence', 'role', 'json', 'header', 'timeout'],
    examples: ['spec-fixtures -- node server.js'],
    run: async (invocation) => (await import('../commands/replay.ts')).replayFiles(invocation),
  },
  bench: {
    usage: 'TOOL [JSON] TARGET…',
    summary: 'Measure rate and latency, of several targets side by side',
    notes: `${JSON_NOTE} Put ::: between commands. The tool really runs, many times.`,
    options: ['concurrency', 'rate', 'duration', 'warmup', 'svg', ...TO_A_SERVER],
    examples: [
      `echo '{"text":"hi"}' -c 1,64 http://localhost:3000/mcp -- node server.js`,
      `echo '{"text":"hi"}' --rate 1000,5000 --svg latency.svg -- node a.js ::: node b.js`,
    ],
    run: async (invocation) => (await import('../commands/bench/bench.ts')).bench(invocation),
  },
  gateway: {
    usage: 'CONFIG | TARGET',
    summary: 'Serve many servers as one, or bridge a single one',
    notes: 'CONFIG and its lock are read again when they change, and on SIGHUP. With --tenant it serves stdio.',
    options: ['http', 'tenant', ...TO_A_SERVER, 'verbose'],
    examples: ['mcp.json', 'mcp.json --tenant support', '--http 3000 -- node server.js', 'https://example.com/mcp'],
    run: async (invocation) => (await import('../commands/gateway.ts')).gateway(invocation),
  },
  lock: {
    usage: 'CONFIG',
    summary: "Pin the servers' tools, or check them for drift",
    options: ['check', 'json', 'revision', 'timeout'],
    examples: ['mcp.json', 'mcp.json --check'],
    run: async (invocation) => (await import('../commands/lock.ts')).lock(invocation),
  },
  status: {
    usage: 'CONFIG',
    summary: 'Show the servers, what is released and withdrawn, and drift',
    notes: 'It starts the servers itself, and exits with 1 if one is down or differs from the lock.',
    options: WITH_SERVERS,
    examples: ['mcp.json'],
    run: async (invocation) => (await import('../commands/releases/status.ts')).status(invocation),
  },
  accept: {
    usage: 'CONFIG [TOOL]',
    summary: 'Pin a new or changed tool, or all of them',
    notes: 'The pins of a server that is down stay as they are.',
    options: ['all', 'reason', ...WITH_SERVERS],
    examples: ['mcp.json sales_revenue --reason "New description"', 'mcp.json --all'],
    run: async (invocation) => (await changes()).accept(invocation),
  },
  compare: {
    usage: 'CONFIG TOOL[@VERSION] SAMPLES',
    summary: "Replay calls against a read-only tool's candidate",
    notes: `SAMPLES is a file, or - for stdin, with a list such as [{"arguments":{}}].\n${VERSION_NOTE}`,
    options: ['tenant', ...WITH_SERVERS],
    examples: ['mcp.json sales_revenue samples.json'],
    run: async (invocation) => (await import('../commands/releases/compare.ts')).compare(invocation),
  },
  release: {
    usage: 'CONFIG TOOL[@VERSION]',
    summary: 'Release a candidate to some tenants, or to all',
    notes: `--tenant may be repeated. ${VERSION_NOTE}`,
    options: ['tenant', 'reason', ...WITH_SERVERS],
    examples: ['mcp.json sales_revenue --tenant marketing', 'mcp.json sales_revenue@3f2a91c0'],
    run: async (invocation) => (await changes()).release(invocation),
  },
  rollback: {
    usage: 'CONFIG TOOL',
    summary: "Undo a tool's last release",
    options: ['reason', 'json'],
    examples: ['mcp.json sales_revenue'],
    run: async (invocation) => (await changes()).rollback(invocation),
  },
  withdraw: {
    usage: 'CONFIG TOOL',
    summary: 'Take a tool away from some tenants, or from all',
    notes: '--reason is required, and callers are told it. --tenant may be repeated.',
    options: ['tenant', 'reason', 'json'],
    examples: ['mcp.json sales_export --reason "Leaks addresses"'],
    run: async (invocation) => (await changes()).withdraw(invocation),
  },
  restore: {
    usage: 'CONFIG TOOL',
    summary: 'Undo a withdrawal',
    notes: 'Without --tenant, it undoes the withdrawal from all, and leaves those from single tenants.',
    options: ['tenant', 'reason', 'json'],
    examples: ['mcp.json sales_export'],
    run: async (invocation) => (await changes()).restore(invocation),
  },
  report: {
    usage: 'AUDIT…',
    summary: "Sum up a gateway's audit log for each tool",
    notes: '--config adds the overdue reviews. AUDIT and the lock are then those of that file, unless given.',
    options: ['since', 'until', 'by', 'config', 'lock', 'json'],
    examples: ['audit.jsonl --lock mcp-keel.lock.json', '--config mcp.json --since 30d --by tenant'],
    run: async (invocation) => (await import('../commands/report/report.ts')).report(invocation),
  },
};
