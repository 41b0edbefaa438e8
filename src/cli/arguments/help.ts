import { COMMANDS, type Command } from './commands.ts';
import { OPTIONS, type Option } from './options.ts';

const TARGET_NOTE = 'TARGET is a URL, or -- and then a command with its arguments.';

function section(title: string, rows: readonly (readonly [string, string?])[]): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return [`${title}:`, ...rows.map(([left, right = '']) => `  ${left.padEnd(width)}  ${right}`.trimEnd())].join('\n');
}

const page = (...parts: (string | false | undefined)[]): string => `${parts.filter(Boolean).join('\n\n')}\n`;

/** The help for the command as a whole. */
export function overview(): string {
  const commands = Object.entries(COMMANDS);
  return page(
    'Inspect, call, tap and benchmark any MCP server.',
    'Usage: mcp-keel COMMAND [OPTIONS]\n       mcp-keel COMMAND --help\n       mcp-keel --version',
    section(
      'Commands',
      commands.map(([name, { usage, summary }]) => [`${name} ${usage}`, summary]),
    ),
    TARGET_NOTE,
    section(
      'Examples',
      commands.map(([name, { examples }]) => [`mcp-keel ${name} ${examples[0]}`]),
    ),
    section('Exit codes', [
      ['0', 'Success'],
      ['1', 'The tool failed, or there is a fault, a difference or drift'],
      ['2', 'A mistake in the command line, or in a file that it names'],
      ['3', 'A protocol or connection failure'],
      ['130', 'Interrupted'],
    ]),
  );
}

/** The help for one subcommand. */
export function helpFor(name: string): string {
  const { usage, summary, notes, options, examples } = COMMANDS[name] as Command;
  return page(
    `${summary}.`,
    `Usage: mcp-keel ${name} [OPTIONS] ${usage}`,
    [usage.includes('TARGET') && TARGET_NOTE, notes].filter(Boolean).join('\n'),
    section(
      'Options',
      options.map((option) => {
        const { short, value = '', help }: Option = OPTIONS[option];
        return [`${short ? `-${short},` : '   '} --${option} ${value}`, help];
      }),
    ),
    section(
      'Examples',
      examples.map((example) => [`mcp-keel ${name} ${example}`]),
    ),
  );
}
