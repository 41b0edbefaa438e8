// Who may see and use a tool, prompt or resource.
import { jobOf } from '../../engine/call.ts';
import { invalidParams } from '../../jsonrpc/errors.ts';
import type { ServerCall, Settings } from '../call.ts';
import type { ServerJob } from '../job.ts';

/** Anything but `true` hides, so a rule that returns a promise by mistake lets nobody in. */
export function isVisible(settings: Settings, call: ServerCall): boolean {
  return settings.visible === undefined || jobOf(call).env.unawaited(settings.visible(call)) === true;
}

export function hasScopes({ scopes = [] }: Settings, call: ServerCall): boolean {
  const { caller, checksScopes } = jobOf<ServerJob>(call).terms.peer;
  return !checksScopes || scopes.every((scope) => caller?.scopes?.includes(scope));
}

/** Checked even after an HTTP guard has done so, since middleware may have changed what the request addresses. */
export function requireScopes(settings: Settings, call: ServerCall): void {
  const { scopes = [] } = settings;
  if (!hasScopes(settings, call))
    throw invalidParams(`This needs a caller with the scopes ${scopes.join(' ')}`, { scopes });
}
