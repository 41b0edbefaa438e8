#!/usr/bin/env node
// The mcp-keel command. Help needs nothing but this file's own imports, so it starts as fast as Node does.
import { COMMANDS } from './arguments/commands.ts';
import { helpFor, overview } from './arguments/help.ts';

const args = process.argv.slice(2);
const own = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;

if (own[0] === 'help' || own.includes('--help') || own.includes('-h')) {
  const name = own.find((word) => Object.hasOwn(COMMANDS, word));
  process.stdout.on('error', () => undefined).write(name ? helpFor(name) : overview());
} else if (args.length === 0) {
  process.stderr.write(overview());
  process.exitCode = 2;
} else if (own.includes('--version') || own.includes('-V')) {
  console.log((await import('./identity.ts')).identity().version);
} else {
  await (await import('./run.ts')).run(args, COMMANDS);
}
