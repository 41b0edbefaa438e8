import { encode } from '../../../core.ts';
import { noop, within } from '../../../extend.ts';
import type { Target } from '../../arguments/target.ts';
import { identity } from '../../identity.ts';
import { commandSubject, urlSubject } from '../../wire/subjects.ts';
import { agreedRevision, messagesIn } from '../../wire/wire.ts';

const MADE_UP = 'no-such-revision';

/** Whether a server agrees to a revision that does not exist. If so, its yes to the real ones proves little. */
export async function agreesToAnyRevision(target: Target, patience: number): Promise<boolean> {
  let agrees = false;
  let finish = noop;
  const finished = new Promise<void>((resolve) => {
    finish = resolve;
  });
  const subject = 'command' in target ? commandSubject(target, 'server') : urlSubject(target, finish);
  const channel = await subject.open({
    message(text) {
      const answer = messagesIn(text).find(({ type }) => type === 'result' || type === 'error');
      if (!answer) return;
      agrees = agreedRevision(answer) === MADE_UP;
      finish();
    },
    event: finish,
    end: finish,
  });
  const params = { protocolVersion: MADE_UP, capabilities: {}, clientInfo: identity() };
  channel.send(encode({ type: 'request', id: 1, method: 'initialize', params }));
  await within(patience, finished);
  await channel.close?.();
  return agrees;
}
