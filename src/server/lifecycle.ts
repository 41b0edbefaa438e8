import { jobOf } from '../engine/call.ts';
import { andThen } from '../engine/maybe.ts';
import { DISCOVER, INITIALIZE } from '../protocol/methods.ts';
import { shapeCapabilities, shapeImplementation } from '../protocol/shape.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import type { ServerJob } from './job.ts';
import { checkedLogLevel, supportedRevisions } from './terms.ts';

/** Serves the methods that are about the conversation itself. */
export function serveLifecycle(dispatcher: ServerDispatcher): void {
  const { instructions, cache } = dispatcher.options;
  dispatcher.handle(INITIALIZE, (_, call) => {
    const { terms } = jobOf<ServerJob>(call);
    return andThen(terms.session?.open(terms), () => ({
      protocolVersion: terms.revision.id,
      capabilities: shapeCapabilities(terms.serverCapabilities, terms.revision),
      serverInfo: shapeImplementation(dispatcher.info, terms.revision),
      instructions,
    }));
  });
  dispatcher.handle(DISCOVER, () => ({
    supportedVersions: supportedRevisions(dispatcher),
    capabilities: dispatcher.capabilities,
    instructions,
    ...cache,
  }));
  dispatcher.handle('ping', () => ({}));
  dispatcher.handle('logging/setLevel', ({ level }, call) =>
    jobOf<ServerJob>(call).terms.session?.setLogLevel(checkedLogLevel(level)),
  );
}
