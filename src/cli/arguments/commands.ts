// Every subcommand and option, as data. Parsing and help are both made from it.
import type { Invocation } from './invocation.ts';

/** One option. Without a `value` it is a flag. */
export interface Option {
  readonly value?: string;
  readonly short?: string;
  readonly multiple?: boolean;
  readonly help: string;
}

/** All options, whichever subcommands take them. */
export const OPTIONS = {
  json: { help: 'Write JSON' },
  header: { value: '"NAME: VALUE"', short: 'H', multiple: true, help: 'Send a header to a URL; may be repeated' },
  revision: { value: 'DATE', help: 'Speak only this revision to the server' },
  timeout: { value: 'TIME', help: 'How long to wait for an answer or progress (60s)' },
  verbose: { short: 'v', help: "Show the server's stderr and its debug log" },
  root: { value: 'FOLDER', multiple: true, help: 'Offer a folder as a root; may be repeated' },
  raw: { help: 'Write the exact text or bytes, to a pipe too' },
  http: { value: 'PORT', help: 'Listen at http://127.0.0.1:PORT, not on stdio; 0 takes a free port' },
  log: { value: 'FILE', help: 'Append the log to a file, not to stderr' },
  transcript: { value: 'FILE', help: 'Save the exchange as a transcript' },
  role: { value: 'ROLE', help: 'What the target is: server (the default), or client' },
  ignore: { value: 'METHOD', multiple: true, help: "Pass over this method's notifications; may be repeated" },
  silence: { value: 'TIME', help: 'How long nothing must come where silence is expected (50ms)' },
  concurrency: { value: 'N,N…', short: 'c', help: 'Calls in flight (1,16,64)' },
  rate: { value: 'N,N…', short: 'r', help: 'Start this many calls a second, however slow the answers are' },
  duration: { value: 'TIME', short: 'd', help: 'How long to measure each row (3s)' },
  warmup: { value: 'TIME', help: 'How long to run each row before that (1s)' },
  svg: { value: 'FILE', help: 'Draw a chart too' },
  check: { help: 'Write nothing, and fail if the servers differ from the lock' },
  lock: { value: 'FILE', help: 'The lock whose unused tools to list (the one beside AUDIT)' },
} as const satisfies Record<string, Option>;

/** The name of an option, without its dashes. */
export type OptionName = keyof typeof OPTIONS;

/** One subcommand. */
export interface Command {
  readonly usage: string;
  readonly summary: string;
  readonly notes?: string;
  readonly options: readonly OptionName[];
  readonly examples: readonly string[];
  /** Loads only what it needs, and resolves to the exit code. */
  run(invocation: Invocation): Promise<number>;
}

const TO_A_SERVER = ['json', 'header', 'revision', 'timeout'] as const;
const ONE_REQUEST = [...TO_A_SERVER, 'verbose', 'root'] as const;
const JSON_NOTE = 'JSON is an object of arguments, or @FILE, or - for stdin.';

/** The subcommands, by name. */
export const COMMANDS: Readonly<Record<string, Command>> = {
  inspect: {
    usage: 'TARGET',
    summary: 'Show what a server speaks and offers, and its faults',
    notes: 'It calls no tool, and exits with 1 if it finds a fault.',
    options: [...TO_A_SERVER, 'verbose'],
    examples: ['-- node server.js', 'https://example.com/mcp --json'],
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
    options: ['log', 'transcript', 'http', 'json', 'header'],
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
    options: ['http', ...TO_A_SERVER, 'verbose'],
    examples: ['mcp.json', '--http 3000 -- node server.js', 'https://example.com/mcp'],
    run: async (invocation) => (await import('../commands/gateway.ts')).gateway(invocation),
  },
  lock: {
    usage: 'CONFIG',
    summary: "Pin the servers' tools, or check them for drift",
    options: ['check', 'json', 'revision', 'timeout'],
    examples: ['mcp.json', 'mcp.json --check'],
    run: async (invocation) => (await import('../commands/lock.ts')).lock(invocation),
  },
  report: {
    usage: 'AUDIT…',
    summary: "Sum up a gateway's audit log for each tool",
    options: ['lock', 'json'],
    examples: ['audit.jsonl --lock mcp-keel.lock.json'],
    run: async (invocation) => (await import('../commands/report/report.ts')).report(invocation),
  },
};
