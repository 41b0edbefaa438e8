import { MAX_MESSAGE_BYTES } from '../servers/catalog.js';

/** Connects a client of either official SDK, given that SDK's transports. */
export async function connectOfficial(client, target, StdioTransport, HttpTransport) {
  await client.connect(
    target.url
      ? new HttpTransport(new URL(target.url))
      : new StdioTransport({ ...target, maxBufferSize: MAX_MESSAGE_BYTES }),
  );
  return (params) => client.callTool(params);
}
