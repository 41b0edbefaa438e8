import type { MaybePromise } from '../../core.ts';
import { quote } from '../../extend.ts';
import { checkOptions, isLoopback, type OptionKinds } from '../auth/common/index.ts';
import { type OAuthAuthorizer, TokenAuthorizer } from './authorizer.ts';
import { beginFlow, callbackParameters, checkCodeFlow, finishFlow } from './code-flow.ts';
import type { Grant, Occasion } from './grant.ts';
import { Network } from './network.ts';
import {
  CLIENT_OPTIONS,
  checkClient,
  checkOAuthOptions,
  OAUTH_OPTIONS,
  type OAuthClient,
  type OAuthOptions,
  requireAccount,
  required,
  requiredUrl,
} from './options.ts';
import { detailsOf, problem, shown, toMcpError } from './problem.ts';
import { Records } from './records.ts';
import { REGISTRATION_OPTIONS, Registrar, type RegistrationOptions } from './registration.ts';
import type { Order, Tokens } from './tokens.ts';
import { type Started, WaitingFlows } from './waiting-flows.ts';

/** A place where the user comes back from one sign-in. */
export interface Callback {
  readonly redirectUri: string;
  /** Takes the user to `url`, and gives the URL that they came back to. `signal` says that nobody waits any more. */
  visit(url: string, signal?: AbortSignal): MaybePromise<string | URL>;
  /** Called when the sign-in is over, however it went. */
  close?(): MaybePromise<void>;
}

/** How a user signs in. Give `redirectUri`, with or without `visit`, or else `openCallback`. */
export interface SignInOptions extends OAuthOptions, RegistrationOptions {
  /** Where the authorization server sends the user back to. */
  redirectUri?: string;
  /** With it, a call waits for the user. Without it, the call fails with the URL to go to, and `finish` goes on. */
  visit?: Callback['visit'];
  /** Makes a callback for each sign-in. Using `registeredUri` again, where there is one, saves a new registration. */
  openCallback?(registeredUri: string | undefined): MaybePromise<Callback>;
}

/** An authorizer that acts for a user. */
export interface SignInAuthorizer extends OAuthAuthorizer {
  /** Completes a sign-in from its callback URL, in any process that has the same store and account. */
  finish(callbackUrl: string | URL): Promise<{ serverUrl: string }>;
}

const SIGN_IN_OPTIONS: OptionKinds<SignInOptions> = {
  redirectUri: 'string',
  visit: 'function',
  openCallback: 'function',
  ...REGISTRATION_OPTIONS,
  ...OAUTH_OPTIONS,
};

/**
 * Signs a user in when a server asks for it, with the authorization code flow.
 *
 * @example
 * const auth = signIn({ clientName: 'Notes', redirectUri: 'https://app.example/callback', store, account: user.id });
 */
export function signIn(options: SignInOptions): SignInAuthorizer {
  checkSignInOptions(options);
  const records = new Records(options, 'user', options.client?.clientId);
  const grant = new CodeGrant(options, records);
  const authorizer = new TokenAuthorizer(options, records, grant);

  async function finish(callbackUrl: string | URL): Promise<{ serverUrl: string }> {
    const callback = callbackParameters(callbackUrl);
    let started: Started | undefined;
    try {
      started = await grant.waiting.take(callback.get('state'));
      if (!started) throw problem('The callback is for no sign-in that this account has under way. Sign in again.');
      await authorizer.adopt(started.serverUrl, await grant.finish(new Network(options), started, callback));
      return { serverUrl: started.serverUrl };
    } catch (error) {
      throw toMcpError(error, 'not-signed-in', started ? shown(started.serverUrl) : 'the server');
    }
  }
  return Object.assign(authorizer, { finish });
}

function checkSignInOptions(options: SignInOptions): void {
  checkOAuthOptions('signIn', options, SIGN_IN_OPTIONS);
  requireAccount(options);
  const { client, openCallback, visit, redirectUri, publishedIssuer } = options;
  if (!openCallback) checkRedirectUri(redirectUri);
  else if (visit) throw new TypeError('Give either visit or openCallback: each callback has a visit of its own');
  if (client) {
    checkOptions('client', client, CLIENT_OPTIONS);
    checkClient('client.', client);
  } else if (publishedIssuer !== undefined) {
    // Otherwise any issuer that a server names could pass itself off as that one.
    throw new TypeError('The option publishedIssuer needs client, whose issuer is the one that goes by that name');
  }
}

function checkRedirectUri(redirectUri: string | undefined): void {
  const url = requiredUrl('redirectUri', redirectUri);
  const isSafe = url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(url));
  if (isSafe && !url.href.includes('#')) return;
  throw new TypeError(
    `The option redirectUri must use HTTPS, except on loopback, and have no fragment: ${quote(redirectUri)}`,
  );
}

class CodeGrant implements Grant {
  readonly interactive = true;
  readonly issuer: string | undefined;
  readonly client: OAuthClient | undefined;
  readonly waiting: WaitingFlows;
  readonly #options: SignInOptions;
  readonly #registrar: Registrar;

  constructor(options: SignInOptions, records: Records) {
    this.issuer = options.client?.issuer;
    this.client = options.client;
    this.waiting = new WaitingFlows(records);
    this.#options = options;
    this.#registrar = new Registrar(options, records.store, options.redirectUri);
  }

  async obtain(order: Order, occasion: Occasion): Promise<Tokens> {
    // This comes first, so that nothing is registered or opened in vain.
    checkCodeFlow(order, this.issuer !== undefined);
    const report = (error: unknown) => occasion.network.report(error);
    const { issuer } = order.authority;
    const { openCallback, visit, redirectUri = '' } = this.#options;
    const registeredUri = await this.#registrar.knownRedirectUri(issuer);
    const callback: Callback | undefined = openCallback
      ? await openCallback(registeredUri)
      : visit && { redirectUri, visit };
    if (!callback) {
      const start = () => this.#start(order, occasion, redirectUri);
      const authorizationUrl = await this.waiting.urlFor(occasion.serverUrl, order, start);
      throw problem('Send the user to authorizationUrlOf(error), then pass the callback to finish.', {
        authorizationUrl,
      });
    }
    try {
      checkRedirectUri(callback.redirectUri);
      const started = await this.#start(order, occasion, callback.redirectUri);
      let callbackUrl: string | URL;
      try {
        callbackUrl = await callback.visit(started.flow.url, occasion.signal);
      } catch (error) {
        // An issuer that has dropped a registration tells only the user, who then never comes back.
        if (registeredUri === callback.redirectUri) {
          await this.#registrar.forget(issuer, started.registered?.clientId).catch(report);
        }
        throw error;
      }
      return await this.finish(occasion.network, started, callbackParameters(callbackUrl));
    } finally {
      // A failure to close must not cost the tokens, or hide why there are none.
      await (async () => callback.close?.())().catch(report);
    }
  }

  async finish(network: Network, { flow, registered }: Started, callback: URLSearchParams): Promise<Tokens> {
    try {
      return {
        ...(await finishFlow(network, flow, registered ?? required('client', this.client), callback)),
        registered,
      };
    } catch (error) {
      if (detailsOf(error).oauthError === 'invalid_client') await this.disown({ ...flow.order, registered });
      throw error;
    }
  }

  disown({ authority, registered }: Pick<Tokens, 'authority' | 'registered'>): Promise<void> {
    return this.#registrar.forget(authority.issuer, registered?.clientId);
  }

  async #start(order: Order, { network, serverUrl }: Occasion, redirectUri: string): Promise<Started> {
    const client = this.client ?? (await this.#registrar.clientAt(network, order.authority.issuer, redirectUri));
    const flow = await beginFlow(order, client.clientId, redirectUri, this.#options);
    return { flow, serverUrl, registered: this.client ? undefined : client };
  }
}
