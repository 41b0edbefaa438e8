import { parseArgs } from 'node:util';
import { REVISIONS, type RevisionId } from '../../core.ts';
import { LONGEST_DELAY, quote } from '../../extend.ts';
import { usageError } from '../failure.ts';
import { OPTIONS, type Option, type OptionName, type Syntax } from './options.ts';
import { suggestion } from './suggestion.ts';

const MS_PER_UNIT: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** One command line, parsed. Each reader throws a usage error that names the option. */
export class Invocation {
  /** The arguments before `--` that are not options. */
  readonly words: string[] = [];
  /** What follows `--`, if that is there. */
  readonly commandLine: readonly string[] | undefined;
  /** Aborts on SIGINT, SIGTERM or SIGHUP. Its reason is the name of that signal. */
  readonly signal: AbortSignal;
  /** Resolves when `signal` aborts. */
  readonly interrupted: Promise<undefined>;
  readonly #usage: string;
  readonly #values = new Map<string, string[]>();

  constructor(name: string, command: Syntax, args: readonly string[], signal: AbortSignal) {
    this.signal = signal;
    this.interrupted = new Promise((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
    this.#usage = `mcp-keel ${name} ${command.usage}`;
    const end = args.indexOf('--');
    this.commandLine = end === -1 ? undefined : args.slice(end + 1);
    const all: Readonly<Record<string, Option>> = OPTIONS;
    const options = Object.fromEntries(
      Object.entries(all).map(([key, { value, short }]) => [
        key,
        { type: value ? ('string' as const) : ('boolean' as const), ...(short && { short }) },
      ]),
    );
    // Node's strict mode would advise putting an unknown option after `--`, but here the server's command goes there.
    const { tokens } = parseArgs({
      args: end === -1 ? [...args] : args.slice(0, end),
      options,
      strict: false,
      tokens: true,
    });
    for (const token of tokens) {
      if (token.kind === 'positional') this.words.push(token.value);
      if (token.kind !== 'option') continue;
      const { rawName, value, inlineValue } = token;
      const option = command.options.includes(token.name as OptionName) ? all[token.name] : undefined;
      if (!option) {
        const near = suggestion(
          rawName,
          command.options.map((each) => `--${each}`),
        );
        const next = near ?? `See mcp-keel ${name} --help. A server's own options go after --`;
        throw usageError(`${name} has no option ${quote(rawName)}. ${next}`);
      }
      if (!option.value && value !== undefined) throw usageError(`${rawName} takes no value`);
      if (option.value && (!value || (!inlineValue && value.startsWith('--')))) {
        throw usageError(`${rawName} needs a value: ${rawName} ${option.value}`);
      }
      const earlier = this.#values.get(token.name) ?? [];
      if (earlier.length > 0 && option.value && !option.multiple) {
        throw usageError(`${rawName} is given twice. Give it once: ${rawName} ${option.value}`);
      }
      this.#values.set(token.name, [...earlier, value ?? '']);
    }
  }

  get json(): boolean {
    return this.has('json');
  }

  has(option: OptionName): boolean {
    return this.#values.has(option);
  }

  all(option: OptionName): readonly string[] {
    return this.#values.get(option) ?? [];
  }

  text(option: OptionName): string | undefined {
    return this.all(option)[0];
  }

  /** In milliseconds. A bare number is in seconds. */
  time(option: OptionName, { mayBeZero = false } = {}): number | undefined {
    const text = this.text(option);
    if (text === undefined) return undefined;
    const [, amount, unit = 's'] = /^(\d+\.?\d*|\.\d+) ?(ms|s|m|h)?$/.exec(text.trim()) ?? [];
    const ms = Number(amount) * (MS_PER_UNIT[unit] as number);
    if (ms <= LONGEST_DELAY && (ms > 0 || mayBeZero)) return ms;
    throw usageError(`--${option} takes a time such as 500ms, 30s or 5m, of at most 24 days, not ${quote(text)}`);
  }

  /** A list of whole numbers with commas between them. */
  counts(option: OptionName, most: number): number[] | undefined {
    const text = this.text(option);
    if (text === undefined) return undefined;
    // A leading zero is refused, so that "1,000" is not taken for two numbers.
    const counts = text.split(',').map((part) => (/^[1-9]\d*$/.test(part.trim()) ? Number(part) : Infinity));
    if (counts.every((count) => count <= most)) return [...new Set(counts)];
    throw usageError(`--${option} takes whole numbers from 1 to ${most}, such as 10,1000, not ${quote(text)}`);
  }

  get port(): number | undefined {
    const text = this.text('http');
    if (text === undefined) return undefined;
    if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
    throw usageError(`--http takes a port from 0 to 65535, not ${quote(text)}`);
  }

  get revision(): RevisionId | undefined {
    const text = this.text('revision') as RevisionId | undefined;
    if (text === undefined || REVISIONS.includes(text)) return text;
    throw usageError(`--revision takes one of ${REVISIONS.join(', ')}, not ${quote(text)}`);
  }

  /** A usage error that ends with how the subcommand is written. */
  mistake(what: string): Error {
    return usageError(`${what}. Usage: ${this.#usage}`);
  }

  /** Throws unless the words are as many as the subcommand takes. `names` are those that must be there. */
  expect(names: readonly string[], most = names.length): void {
    const [missing, extra] = [names[this.words.length], this.words[most]];
    if (missing) throw this.mistake(`${missing} is missing`);
    if (extra !== undefined) throw this.mistake(`${quote(extra)} is one argument too many`);
  }
}
