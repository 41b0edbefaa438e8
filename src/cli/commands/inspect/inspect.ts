import type { JsonSchema } from '../../../core.ts';
import { isObject } from '../../../extend.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { takeTarget } from '../../arguments/target.ts';
import { EXIT } from '../../failure.ts';
import { oneLine, print, printJson, type Style, showStatus, styled, table } from '../../terminal/terminal.ts';
import { extensionTables } from './extensions.ts';
import { examine, type Findings } from './findings.ts';

const DESCRIPTION_LENGTH = 100;

/** `mcp-keel inspect` */
export async function inspect(invocation: Invocation): Promise<number> {
  const target = await takeTarget(invocation);
  invocation.expect([]);
  const findings = await examine(invocation, target).finally(() => showStatus(''));
  if (invocation.json) printJson(findings);
  else show(findings);
  return findings.faults.length > 0 ? EXIT.failed : EXIT.ok;
}

function show(findings: Findings): void {
  const { negotiation, instructions, revisions, tools, resources, resourceTemplates, prompts, faults } = findings;
  const { info, capabilities } = negotiation.server;
  const short = (text: unknown) => oneLine(text, DESCRIPTION_LENGTH);
  print(styled('bold', `${oneLine(info?.name ?? 'A server with no name')} ${oneLine(info?.version)}`));
  if (instructions) print(short(instructions));
  print(`Declares: ${oneLine(Object.keys(capabilities).join(', ')) || 'nothing'}`);
  section(
    'Revisions',
    table(revisions.map(({ revision, spoken, reason }) => [revision, spoken ? 'yes' : 'no', reason])),
  );
  const methods = Object.entries(negotiation.methods);
  section(
    `Methods at ${negotiation.revision}, for a client that offers everything`,
    table(methods.map(([method, { from, available, reason }]) => [method, from, available ? 'yes' : 'no', reason])),
  );
  list('Tools', tools, (tool) => [signature(tool.name, parametersOf(tool.inputSchema)), short(tool.description)]);
  list('Resources', resources, ({ uri, name, mimeType }) => [uri, name, mimeType]);
  list('Resource templates', resourceTemplates, ({ uriTemplate, name, mimeType }) => [uriTemplate, name, mimeType]);
  list('Prompts', prompts, ({ name, arguments: given, description }) => [
    signature(name, Array.isArray(given) ? given.filter(isObject) : []),
    short(description),
  ]);
  for (const [title, rows] of extensionTables(findings, short)) section(title, table(rows));
  const { warnings } = findings;
  if (warnings.length > 0) section(`Warnings (${warnings.length})`, messagesOf(warnings), 'yellow');
  if (faults.length === 0) print('', styled('green', 'No faults found'));
  else section(`Faults (${faults.length})`, messagesOf(faults), 'red');
}

function messagesOf(found: readonly { message: string }[]): string {
  return found.map(({ message }) => oneLine(message)).join('\n');
}

function section(title: string, body: string, style: Style = 'bold'): void {
  print('', styled(style, title), body.replace(/^/gm, '  '));
}

function list<Item>(title: string, items: readonly Item[], cells: (item: Item) => unknown[]): void {
  if (items.length > 0) section(`${title} (${items.length})`, table(items.map(cells)));
}

function parametersOf({ properties, required }: JsonSchema): { name: string; required: boolean }[] {
  const needed = new Set(Array.isArray(required) ? required : []);
  return Object.keys(isObject(properties) ? properties : {}).map((name) => ({ name, required: needed.has(name) }));
}

function signature(name: string, parameters: readonly { name?: unknown; required?: unknown }[]): string {
  return `${oneLine(name)}(${parameters.map((each) => `${oneLine(each.name)}${each.required ? '' : '?'}`).join(', ')})`;
}
