// The operator's hook, and approval by a person.
import { errorForPeer, isObject, quote } from '../../../extend.ts';
import { type InputRequest, isMcpError } from '../../../index.ts';
import type { HostOptions } from '../config/options.ts';
import { refusal } from '../failure.ts';
import { type Party, signalOf } from '../party.ts';
import type { Events } from '../records/events.ts';
import type { Entry } from '../servers/catalog.ts';
import { visibleJson } from '../values.ts';
import type { Invocation } from './invocation.ts';

/** More than this, and a client may cut the form short, or its user not read it. */
const LONGEST_FORM = 20_000;

/** Whether {@link decide} has anything to decide. */
export function mustDecide({ policy }: HostOptions, { marks }: Entry): boolean {
  return policy !== undefined || marks.approval === true;
}

/** Throws unless the hook allows the call, and whoever must approve it does. Gives whether someone did. */
export async function decide(
  { policy, approve }: HostOptions,
  events: Events,
  call: Invocation,
  entry: Entry,
): Promise<boolean> {
  const name = quote(entry.name);
  const consult = async (hook: string, ask: () => unknown): Promise<unknown> => {
    try {
      return await ask();
    } catch (cause) {
      events.failed(`The hook ${hook}`, cause);
      throw refusal('hook', `The policy for ${name} could not be checked`, 'stop', cause);
    }
  };
  const decision = policy ? await consult('"policy"', () => policy(call.forPolicy(entry))) : 'allow';
  const { deny, ask } = isObject(decision) ? decision : {};
  const asks = decision === 'ask' || (typeof ask === 'string' && deny === undefined);
  if (!asks && decision !== 'allow') {
    throw refusal('hook', `The policy denies this use of ${name}${typeof deny === 'string' ? `: ${deny}` : ''}`);
  }
  if (!asks && !entry.marks.approval) return false;

  const message = `${typeof ask === 'string' ? `${ask}\n` : ''}Allow ${name} with ${visibleJson(call.valuesJson)}?`;
  const approved = approve
    ? await consult('"approve"', () => approve(call.forPolicy(entry), message))
    : await askUser(call.party, message, name, events);
  if (approved !== true) throw refusal('approval', `This use of ${name} was not approved`);
  return true;
}

async function askUser(party: Party, message: string, name: string, events: Events): Promise<boolean> {
  if (message.length > LONGEST_FORM) {
    throw refusal(
      'approval',
      `${name} needs approval, and a form cannot show arguments of over ${LONGEST_FORM} characters`,
    );
  }
  // A box that must be ticked, because some clients accept a form with no fields unseen.
  const properties = { approve: { type: 'boolean', title: 'Approve', default: false } };
  const requestedSchema = { type: 'object', properties, required: ['approve'] };
  const question: InputRequest = { method: 'elicitation/create', params: { message, requestedSchema } };
  const signal = signalOf(party);
  const answer = await (async () => party.onQuestion?.(question, signal))().catch((error) => {
    // A client's refusal is no fault of anyone's code.
    if (!isMcpError(error) && !errorForPeer(error) && !signal?.aborted) events.failed('onQuestion', error);
  });
  signal?.throwIfAborted();
  if (!answer) throw refusal('approval', `${name} needs approval, and this client cannot be asked for it`);
  return answer.action === 'accept' && isObject(answer.content) && answer.content.approve === true;
}
