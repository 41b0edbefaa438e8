// The subcommands that change the lock.
import { describeDrift, type Order } from '../../../layers/host/index.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { EXIT } from '../../failure.ts';
import { counted, note, print, printJson, styled } from '../../terminal/terminal.ts';
import { atDesk } from './desk.ts';

const TOOL = ['TOOL'];

function orderOf(invocation: Invocation): Order {
  const tenants = invocation.has('tenant') ? [...new Set(invocation.all('tenant'))] : undefined;
  return { tenants, reason: invocation.text('reason') };
}

/** Says what was done. `preposition` comes before the tenants, where it was done for some. */
function confirm(invocation: Invocation, done: string, tool: string, preposition?: string): number {
  const { tenants } = orderOf(invocation);
  const whom = preposition ? ` ${preposition} ${tenants?.join(', ') ?? 'all tenants'}` : '';
  if (invocation.json) printJson({ tool, tenants });
  else print(styled(undefined, `${done} ${tool}${whom}`));
  return EXIT.ok;
}

/** `mcp-keel accept` */
export function accept(invocation: Invocation): Promise<number> {
  return atDesk(invocation, { optional: 1, startsServers: true }, async (desk, [tool]) => {
    if (invocation.has('all') === (tool !== undefined)) throw invocation.mistake('Give either TOOL or --all');
    const { accepted, skipped } = await desk.accept(tool, orderOf(invocation));
    if (invocation.json) printJson({ accepted, skipped });
    else {
      for (const drift of accepted) print(styled(undefined, describeDrift(drift)));
      note(accepted.length > 0 ? `Accepted ${counted(accepted.length, 'change')}` : 'There is nothing to accept');
      for (const { name, problem } of skipped)
        note(`${name} is down, so its pins stay as they are: ${problem}`, 'yellow');
    }
    return skipped.length > 0 && tool === undefined ? EXIT.failed : EXIT.ok;
  });
}

/** `mcp-keel release` */
export function release(invocation: Invocation): Promise<number> {
  return atDesk(invocation, { words: TOOL, startsServers: true }, async (desk, [tool = '']) =>
    confirm(invocation, 'Released', await desk.release(tool, orderOf(invocation)), 'to'),
  );
}

/** `mcp-keel rollback` */
export function rollback(invocation: Invocation): Promise<number> {
  return atDesk(invocation, { words: TOOL, startsServers: false }, (desk, [tool = '']) => {
    desk.rollback(tool, orderOf(invocation));
    return confirm(invocation, 'Undid the last release of', tool);
  });
}

/** `mcp-keel withdraw` */
export function withdraw(invocation: Invocation): Promise<number> {
  return atDesk(invocation, { words: TOOL, startsServers: false }, (desk, [tool = '']) => {
    const { tenants, reason } = orderOf(invocation);
    if (reason === undefined) throw invocation.mistake('--reason is missing. Callers are told it with each refusal');
    desk.withdraw(tool, { tenants, reason });
    return confirm(invocation, 'Withdrew', tool, 'from');
  });
}

/** `mcp-keel restore` */
export function restore(invocation: Invocation): Promise<number> {
  return atDesk(invocation, { words: TOOL, startsServers: false }, (desk, [tool = '']) => {
    const still = desk.restore(tool, orderOf(invocation));
    if (still.length > 0) note(`It stays withdrawn from ${still.join(', ')}`, 'yellow');
    return confirm(invocation, 'Restored', tool, 'for');
  });
}
