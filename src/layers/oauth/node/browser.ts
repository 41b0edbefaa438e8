import { spawn } from 'node:child_process';
import type { MaybePromise } from '../../../core.ts';
import { quote } from '../../../extend.ts';
import type { OptionKinds } from '../../auth/common/index.ts';
import { type OAuthAuthorizer, type OAuthOptions, type RegistrationOptions, SINGLE_USER, signIn } from '../index.ts';
import { checkOAuthOptions, OAUTH_OPTIONS } from '../options.ts';
import { reportTo } from '../problem.ts';
import { REGISTRATION_OPTIONS } from '../registration.ts';
import { fileStore } from './file-store.ts';
import { isLoopbackUri, openLoopback } from './loopback.ts';

/** How a user at this machine signs in. The default `store` is `fileStore()`, and the default `account` is `SINGLE_USER`. */
export interface BrowserSignInOptions extends OAuthOptions, RegistrationOptions {
  /** The loopback URI, with its port, of a client that was registered with one. Default: any free port. */
  redirectUri?: string;
  /** Shows the user the sign-in page. Default: writes the URL to stderr, and opens it in the browser. */
  open?(url: string): MaybePromise<void>;
  /** How long the user may take, in milliseconds. Default: 5 min. */
  signInTimeout?: number;
}

const BROWSER_OPTIONS: OptionKinds<BrowserSignInOptions> = {
  redirectUri: 'string',
  open: 'function',
  signInTimeout: 'number',
  ...REGISTRATION_OPTIONS,
  ...OAUTH_OPTIONS,
};

/**
 * Signs the user in through their browser when a server asks for it, and keeps the tokens in a file. Until then it
 * opens and writes nothing.
 *
 * @example
 * const client = await connect({ url, auth: browserSignIn({ clientName: 'Notes' }) }, info);
 */
export function browserSignIn(options: BrowserSignInOptions = {}): OAuthAuthorizer {
  checkOAuthOptions('browserSignIn', options, BROWSER_OPTIONS);
  const { open = openBrowser, signInTimeout: timeout = 5 * 60_000, store = fileStore(), ...common } = options;
  const { redirectUri } = common;
  const report = (error: unknown) => reportTo(options.onError, error);
  if (redirectUri !== undefined && !isLoopbackUri(redirectUri)) {
    throw new TypeError(
      `The option redirectUri must be like http://127.0.0.1:8976/callback, not ${quote(redirectUri)}`,
    );
  }
  return signIn({
    // An account that is given but undefined replaces this one, and is refused.
    account: SINGLE_USER,
    ...common,
    store,
    openCallback: (registeredUri) => openLoopback({ redirectUri, open, timeout, report }, registeredUri),
  });
}

/** The URL is one argument of a program. Windows' `start` is not used, because it takes a shell. */
function openBrowser(url: string): void {
  process.stderr.write(`To sign in, open this page if your browser does not:\n${url}\n`);
  const [command, ...args] = browserCommand();
  // On a machine without a browser, the printed URL is the way.
  spawn(command, [...args, url], { stdio: 'ignore', detached: true })
    .on('error', () => {})
    .unref();
}

function browserCommand(): [string, ...string[]] {
  if (process.env.BROWSER) return [process.env.BROWSER];
  if (process.platform === 'win32') return ['rundll32', 'url.dll,FileProtocolHandler'];
  return [process.platform === 'darwin' ? 'open' : 'xdg-open'];
}
