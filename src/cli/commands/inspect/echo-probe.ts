import { encode } from '../../../core.ts';
import type { Target } from '../../arguments/target.ts';
import { identity } from '../../identity.ts';
import { commandSubject, urlSubject } from '../../wire/subjects.ts';
import { agreedRevision, messagesIn } from '../../wire/wire.ts';

const MADE_UP = 'no-such-revision';

/** Whether a server agrees to a revision that does not exist. If so, its yes to the real ones proves little. */
export async function agreesToAnyRevision(target: Target, patience: number): Promise<boolean> {
  let settle: (agrees: boolean) => void;
  const verdict = new Promise<boolean>((resolve) => {
    settle = resolve;
  });
  const no = () => settle(false);
  const subject = 'command' in target ? commandSubject(target, 'server') : urlSubject(target, no);
  const channel = await subject.open({
    message(text) {
      const answer = messagesIn(text).find(({ type }) => type === 'result' || type === 'error');
      if (answer) settle(agreedRevision(answer) === MADE_UP);
    },
    event: no,
    end: no,
  });
  const timer = setTimeout(no, patience);
  const params = { protocolVersion: MADE_UP, capabilities: {}, clientInfo: identity() };
  channel.send(encode({ type: 'request', id: 1, method: 'initialize', params }));
  return verdict.finally(() => {
    clearTimeout(timer);
    return channel.close?.();
  });
}
