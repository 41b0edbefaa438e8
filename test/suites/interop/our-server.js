import { referenceServer } from '../../support/reference-server.js';

/** The reference server, and a call that a test can hold open, so that no test depends on timing. */
export function ourServer(keel) {
  const server = referenceServer(keel, { onError() {} });
  let held;
  server.tool({ name: 'hold' }, (_, call) => {
    for (const step of [1, 2]) call.progress(step, 2);
    return new Promise((resolve) => {
      held = { call, resolve };
    });
  });
  server.tool({ name: 'held' }, ({ finish }) => {
    if (finish) held.resolve('Finished');
    return held.call.aborted ? 'Cancelled' : 'Running';
  });
  return server;
}
