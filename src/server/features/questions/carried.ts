import type { JsonObject } from '../../../jsonrpc/messages.ts';
import type { InputRequired } from '../../../protocol/types/index.ts';

/** What one round of a call hands on to the next. */
export interface Carried {
  readonly answers: JsonObject;
  /** By key, the fingerprint of each question that was shown. Absent where nothing says what was. */
  readonly shown?: JsonObject | undefined;
  readonly state?: unknown;
  /** A `requestState` that the handler wrote itself, as a proxy does. */
  readonly requestState?: string | undefined;
}

/** A symbol key survives middleware that spreads the result, and never reaches the wire. */
export const CARRIED: unique symbol = /* @__PURE__ */ Symbol('carried');

/** What a result of `needInput` hands on. A result that a handler wrote by hand has nothing. */
export function carriedBy(need: InputRequired): Carried | undefined {
  return (need as { [CARRIED]?: Carried })[CARRIED];
}

/** Whether there is anything in it that the client must not read or alter. Fingerprints alone are no secret. */
export function needsSealing({ answers, state }: Carried): boolean {
  return state !== undefined || Object.keys(answers).length > 0;
}
