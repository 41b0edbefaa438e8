// Who may call a gateway on HTTP: the bearers of its keys, and those of its issuers' tokens.
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../extend.ts';
import type { Guard, HttpAnswer, HttpRequest, JsonObject } from '../../../index.ts';
import type { ProtectOptions } from '../../auth/index.ts';
import type { Configuration } from '../config/keel-section.ts';
import { Keys } from './keys.ts';
import { withPackages } from './optional.ts';

/** What one version of the file says of it. */
export class Access implements Guard {
  /** Admits nobody. */
  static readonly CLOSED = new Access(undefined, undefined, undefined);

  readonly keys: Keys | undefined;
  readonly #auth: JsonObject | undefined;
  readonly #protection: Guard | undefined;

  private constructor(keys: Keys | undefined, auth: JsonObject | undefined, protection: Guard | undefined) {
    this.keys = keys;
    this.#auth = auth;
    this.#protection = protection;
  }

  /** Gives nothing for a file with neither `keys` nor `auth`. An unchanged `auth` keeps the issuer's keys of `before`. */
  static async of(
    configuration: Configuration,
    before: Access | undefined,
    beforeReading: (file: string) => void,
  ): Promise<Access | undefined> {
    const [keys, auth] = [configuration.service('keys'), configuration.service('auth')];
    if (!keys && !auth) return undefined;
    const isSame = before !== undefined && isDeepStrictEqual(before.#auth, auth);
    const protection = isSame ? before.#protection : auth && (await protectionOf(auth, configuration));
    return new Access(keys && new Keys(keys, configuration, beforeReading), auth, protection);
  }

  route(request: HttpRequest): HttpAnswer | undefined {
    return this.#protection?.route?.(request);
  }

  authenticate(request: HttpRequest): ReturnType<Guard['authenticate']> {
    const header = request.header('authorization');
    return this.keys?.callerOf(header) ?? this.#protection?.authenticate(request) ?? unauthorized(header);
  }

  /** Gives a test of whether a later version, or this one with fewer keys, takes a header for the same caller. */
  admissionOf(header: string | undefined): (later: Access) => boolean {
    const caller = this.keys?.callerOf(header);
    return (later) =>
      caller ? isDeepStrictEqual(caller, later.keys?.callerOf(header)) : later.#protection === this.#protection;
  }
}

async function protectionOf(auth: JsonObject, configuration: Configuration): Promise<Guard | undefined> {
  const { protect } = await withPackages('auth', 'jose', import('../../auth/index.ts'));
  try {
    return protect(auth as unknown as ProtectOptions);
  } catch (error) {
    return void configuration.refuse([{ path: ['auth'], message: messageOf(error) }]);
  }
}

/** RFC 6750 gives no error code to a request that came without credentials. */
function unauthorized(header: string | undefined): HttpAnswer {
  const challenge = `Bearer realm="mcp-keel"${header === undefined ? '' : ', error="invalid_token"'}`;
  return {
    status: 401,
    headers: { 'www-authenticate': challenge, 'content-type': 'text/plain' },
    body: 'This gateway needs one of its keys, as "Authorization: Bearer TOKEN"',
  };
}
