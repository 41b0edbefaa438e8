import type { Client, ClientOptions, Server } from 'mcp-keel';
import type { Revision } from '../../../support/harness.ts';

/** The revision and binding under which a scenario runs. */
export interface Setting {
  revision: Revision;
  since(first: Revision): boolean;
  connect(server: Server<any>, options?: ClientOptions): Promise<Client>;
}
