import { type SignInOptions, signIn } from 'mcp-keel/oauth';
import { approve, newKey, startIssuer } from './issuer.ts';
import { startNotes } from './servers.ts';

export const redirectUri = 'https://app.example/callback';
export const five = <T>(run: () => Promise<T>) => Promise.all(Array.from({ length: 5 }, run));

export async function setUp(protection = {}) {
  const issuer = await startIssuer();
  const notes = await startNotes({ issuer: issuer.url, ...protection });
  const user = (options: SignInOptions = {}) => signIn({ redirectUri, visit: approve, ...options });
  /** Has the server refuse every token so far, before the client thinks that they have expired. */
  async function invalidateAccessTokens() {
    issuer.keys = [await newKey()];
    notes.reconfigure();
  }
  const askedScopes = () => issuer.requestsTo('/authorize').map(({ params }) => params.scope);
  return { issuer, notes, user, invalidateAccessTokens, askedScopes };
}
