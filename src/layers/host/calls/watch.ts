// A caller's subscription to a resource.
import { ErrorCode, isMcpError, type JsonObject } from '../../../index.ts';
import { READ_RESOURCE } from '../methods.ts';
import type { Party } from '../party.ts';
import type { Connection } from '../servers/connection.ts';

/** A subscription that its source has accepted. */
export interface Watch {
  /** The connection that it is on. */
  readonly source: object;
  stop(): void;
}

/**
 * Resolves once the server has accepted. A subscription does not say whose it is, so a server that lets each caller
 * read only its own resources would report everyone's. A verified caller therefore hears of a resource only once a
 * read with `params`, which do say, has not been refused.
 */
export async function watchResource(
  connection: Connection,
  params: JsonObject,
  party: Party,
  onUpdate: () => void,
): Promise<Watch> {
  const reader = { caller: party.caller, capabilities: party.capabilities };
  let isReadable = party.caller === undefined;
  let isWatched = true;
  let reading: Promise<void> | undefined;
  const tryToRead = (): Promise<void> => {
    reading ??= connection
      .send(READ_RESOURCE, params, reader)
      .then(
        () => true,
        // A server that lets resources be watched, and not read, has nothing to refuse.
        (error) => isMcpError(error) && error.code === ErrorCode.MethodNotFound,
      )
      .then((wasRead) => {
        isReadable ||= wasRead;
        reading = undefined;
      });
    return reading;
  };
  const listener = async (): Promise<void> => {
    // A read that is under way may have been answered before this change.
    for (let tries = reading ? 2 : 1; tries > 0 && !isReadable; tries--) await tryToRead();
    if (isReadable && isWatched) onUpdate();
  };
  const remove = await connection.attend(party, () => connection.watches.add(params.uri as string, listener));
  // Reading now lets the caller hear of the resource's deletion too.
  if (!isReadable) await tryToRead();
  const stop = (): void => {
    isWatched = false;
    remove();
  };
  return { source: connection, stop };
}
