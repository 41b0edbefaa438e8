import type { Authorizer } from '../../../index.ts';
import type { ServerCredentials } from '../config/options.ts';

/** Loads the OAuth layer, which only a host with such credentials needs. */
export async function authorizerOf(
  credentials: ServerCredentials,
  { mayOpenBrowser = false } = {},
): Promise<Authorizer> {
  if (!('signIn' in credentials)) return (await import('../../oauth/index.ts')).clientCredentials(credentials);
  const { browserSignIn, fileStore } = await import('../../oauth/node/index.ts');
  const open = (): never => {
    throw new Error(
      'No sign-in is stored for it, or that has run out. Sign in with: mcp-keel inspect --config FILE --server NAME',
    );
  };
  return browserSignIn({
    clientName: 'mcp-keel',
    store: fileStore(credentials.store),
    ...(!mayOpenBrowser && { open }),
  });
}
