import { isMcpError, McpError } from '../../core.ts';
import { isObject, messageOf, printable, quote } from '../../extend.ts';

/** Why a request needed a token: it had none, its token was refused, or its scope was too narrow. */
export type Reason = NonNullable<McpError['reason']>;

/** What a failed step knows besides its message. It never holds a response, which could hold a token. */
export interface ProblemDetails {
  /** The network or the peer is in trouble, and the credentials may well be good. */
  transient?: boolean;
  /** The authorization server's error code. */
  oauthError?: string;
  /** An entry of the store cannot be understood. */
  damaged?: boolean;
  /** Where the user has to go for the sign-in to continue. */
  authorizationUrl?: string;
}

class Problem extends Error {
  readonly details: ProblemDetails;

  constructor(message: string, details: ProblemDetails) {
    super(message);
    this.details = details;
  }
}

/** A failure of one step. The authorizer, which knows why the step was taken, makes an `McpError` of it. */
export function problem(message: string, details: ProblemDetails = {}): Error {
  return new Problem(message, details);
}

/** The details of a {@link problem}; none for any other exception. */
export function detailsOf(error: unknown): ProblemDetails {
  return error instanceof Problem ? error.details : {};
}

/** Gives an error to the user's `onError`. Without one, or if that fails in turn, it goes to the console. */
export function reportTo(onError: ((error: unknown) => unknown) | undefined, error: unknown): void {
  const print = (failure: unknown) => console.error(`mcp-keel/oauth: ${printable(messageOf(failure))}`);
  new Promise((resolve) => resolve((onError ?? print)(error))).catch(print);
}

const HEADLINES: Record<Reason, string> = {
  'not-signed-in': 'Not signed in to',
  expired: 'The token has expired or was refused at',
  'insufficient-scope': "The token's scope is too narrow for",
};

/** The error that a caller gets. Trouble on the way is a `connection` error, so that nobody takes it for a sign-out. */
export function toMcpError(error: unknown, reason: Reason, subject: string, status?: number): McpError {
  if (isMcpError(error)) return error;
  const { transient, oauthError, authorizationUrl } = detailsOf(error);
  if (transient) {
    const message = `No token for ${subject} can be had now: ${messageOf(error)}. Try again later.`;
    return new McpError('connection', 'not-sent', message, { retryable: true });
  }
  const data = oauthError ? { error: oauthError } : authorizationUrl && { authorizationUrl };
  const message = `${HEADLINES[reason]} ${subject}. ${messageOf(error)}`;
  // What one of the user's callbacks threw stays within the caller's reach.
  const cause = error instanceof Problem ? {} : { cause: error };
  return new McpError('auth', 'not-sent', message, { reason, status, data, ...cause });
}

/** Where to send the user, if this error means that a sign-in has begun and waits for `finish`. */
export function authorizationUrlOf(error: unknown): string | undefined {
  if (!isMcpError(error) || error.kind !== 'auth' || !isObject(error.data)) return undefined;
  return typeof error.data.authorizationUrl === 'string' ? error.data.authorizationUrl : undefined;
}

/** A peer's OAuth error, fit for a message. Some peers repeat what they were sent, so secrets are taken out. */
export function describeRefusal(code: unknown, description: unknown, secrets: readonly (string | undefined)[]): string {
  let text = [code, description].filter((part) => typeof part === 'string').join(': ');
  for (const secret of secrets) {
    if (secret) text = text.replaceAll(secret, '[secret]').replaceAll(encodeURIComponent(secret), '[secret]');
  }
  return quote(text || 'no reason given', 300);
}

/** A URL for a message, without the parts where people put secrets. */
export function shown(url: string | URL): string {
  const { origin, pathname } = new URL(url);
  return origin + (pathname === '/' ? '' : pathname.slice(0, 200));
}

/** A peer's error code, if it looks like one: it ends up in an error's `data`, where nothing is escaped. */
export function oauthErrorOf(code: string): string {
  return /^[a-z_]{1,40}$/.test(code) ? code : 'invalid_request';
}
