import { type AttachOptions, Client, type ClientOptions, inMemory, type RevisionId, type Server } from '../../core.ts';
import { type Recorded, recording } from './recording.ts';

/** The options of a client, and what the server is told about it. */
export interface TestClientOptions<Context = unknown>
  extends ClientOptions,
    Pick<AttachOptions<Context>, 'context' | 'caller'> {
  /** The one revision to speak. The default is the newest that the server has. */
  revision?: RevisionId | undefined;
  /** Gets every message, in both directions. */
  record?: Recorded[] | undefined;
}

/**
 * Connects a client to a server in the same process.
 *
 * @example await using client = await testClient(server, { revision });
 */
export function testClient<Context>(
  server: Server<Context>,
  options: TestClientOptions<Context> = {},
): Promise<Client> {
  const { revision, record, context, caller, ...rest } = options;
  const client = new Client(
    { name: 'test-client', version: '1.0.0' },
    revision ? { ...rest, revisions: [revision] } : rest,
  );
  const transport = inMemory(server, { context, caller });
  return client.connect(record ? recording(transport, record) : transport);
}
