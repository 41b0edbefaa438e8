import { Client } from '../client/client.ts';
import type { ClientOptions } from '../client/options.ts';
import type { Transport } from '../client/transport.ts';
import type { HttpTarget } from '../http/client/target.ts';
import { HttpTransport } from '../http/client/transport.ts';
import type { Implementation } from '../protocol/types/index.ts';
import { portableValidator } from '../schema/validator.ts';
import { fetchSender } from './fetch-sender.ts';

/** The transport to a URL, for a `Client` that you make yourself. */
export function transportTo(target: HttpTarget): Transport {
  return new HttpTransport(target, () => fetchSender(target.fetch));
}

/**
 * Connects to a server through `fetch`, whichever revision it speaks.
 *
 * @example const client = await connect({ url: 'https://example.com/mcp' }, { name: 'app', version: '1.0.0' });
 */
export async function connect(target: HttpTarget, info: Implementation, options?: ClientOptions): Promise<Client> {
  return new Client(info, { ...options, validator: options?.validator ?? portableValidator }).connect(
    transportTo(target),
  );
}
