import { describeDrift, type ToolStatus } from '../../../layers/host/index.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { EXIT } from '../../failure.ts';
import { print, printJson, table } from '../../terminal/terminal.ts';
import { atDesk } from './desk.ts';
import { describeChange, printOverdue, printSection } from './words.ts';

/** As much of a version as tells it from the others, and `release` takes. */
const SHORT_VERSION = 8;

/** `mcp-keel status` */
export function status(invocation: Invocation): Promise<number> {
  return atDesk(invocation, { startsServers: true }, async (desk) => {
    const found = await desk.status();
    const { servers, tools, drift, mistakes, overdue } = found;
    if (invocation.json) printJson(found);
    else {
      const states = servers.map(({ name, state, version, revision }) => [
        name,
        state,
        version || '-',
        revision ?? '-',
      ]);
      print(table([['server', 'state', 'version', 'revision'], ...states]), '');
      const head = ['tool', 'owner', 'released', 'withdrawn from', 'last change'];
      print(tools.length > 0 ? table([head, ...tools.map(rowOf)]) : 'No tool is pinned');
      printSection(
        'Down',
        servers.flatMap(({ name, problem }) => (problem ? `${name}: ${problem}` : [])),
      );
      printSection(
        'Not as in the lock',
        drift.map((each) => describeDrift(each)),
      );
      printSection('Mistakes', mistakes);
      printOverdue(overdue);
    }
    const isWell = servers.every(({ state }) => state === 'up') && drift.every(({ kind }) => kind === 'alternative');
    return isWell && mistakes.length === 0 ? EXIT.ok : EXIT.failed;
  });
}

function rowOf({ name, owner, released, withdrawn, lastChange }: ToolStatus): string[] {
  const versions = released.map(
    ({ version, server, tenants }) =>
      `${version.slice(0, SHORT_VERSION)} on ${server}${tenants ? ` for ${tenants.join(', ')}` : ''}`,
  );
  const from = Object.entries(withdrawn).map(([tenant, reason]) => `${tenant === '*' ? 'all' : tenant} (${reason})`);
  return [name, owner ?? '-', versions.join('; ') || '-', from.join('; ') || '-', describeChange(lastChange)];
}
