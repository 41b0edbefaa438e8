import { andThen } from '../engine/maybe.ts';
import { DISCOVER, INITIALIZE } from '../protocol/methods.ts';
import { shapeCapabilities, shapeImplementation } from '../protocol/shape.ts';
import type { CacheHints } from '../protocol/types/index.ts';
import type { ServerDispatcher } from './dispatcher.ts';
import { checkedLogLevel, supportedRevisions } from './terms.ts';

/** Serves the methods that are about the conversation itself. */
export function serveLifecycle(host: ServerDispatcher, instructions: string | undefined, cache?: CacheHints): void {
  host.handle(INITIALIZE, (_, { terms }) =>
    andThen(terms.session?.open(terms), () => ({
      protocolVersion: terms.revision.id,
      capabilities: shapeCapabilities(terms.serverCapabilities, terms.revision),
      serverInfo: shapeImplementation(host.info, terms.revision),
      instructions,
    })),
  );
  host.handle(DISCOVER, () => ({
    supportedVersions: supportedRevisions(host),
    capabilities: host.capabilities,
    instructions,
    ...cache,
  }));
  host.handle('ping', () => ({}));
  host.handle('logging/setLevel', ({ level }, { terms }) => terms.session?.setLogLevel(checkedLogLevel(level)));
}
