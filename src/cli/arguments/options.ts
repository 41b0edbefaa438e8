// Every option, as data. Parsing and help are both made from it.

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
  config: { value: 'FILE', help: "A host's configuration file, to take TARGET or the gateway's rules from" },
  server: { value: 'NAME', help: 'Which server of that file, if it has several' },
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
  tenant: { value: 'NAME', multiple: true, help: 'The tenant that it is for' },
  reason: { value: 'TEXT', help: 'Why, for the lock and the audit' },
  all: { help: 'Accept all that differs from the lock' },
  lock: { value: 'FILE', help: 'The lock with the owners and the unused tools (the one beside AUDIT)' },
  since: { value: 'TIME', help: 'Count from this month, day or time in UTC, or from as long ago as 30d' },
  until: { value: 'TIME', help: 'Count up to this time, or to the end of this month or day' },
  by: { value: 'GROUP', help: 'Group by tenant, or by owner' },
} as const satisfies Record<string, Option>;

/** The name of an option, without its dashes. */
export type OptionName = keyof typeof OPTIONS;

/** How a subcommand is written. */
export interface Syntax {
  /** Its arguments, such as `TOOL [JSON] TARGET`. */
  readonly usage: string;
  readonly options: readonly OptionName[];
}
