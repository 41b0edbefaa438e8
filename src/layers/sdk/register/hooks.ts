// Node's hooks for `import`. They run in a thread of their own.
import type { ResolveHook } from 'node:module';
import { inBuild, isInSdk, redirectOf } from './redirects.ts';

/** The file that first imported the SDK, and by which name. */
let first: { readonly specifier: string; readonly parentURL: string } | undefined;

export const resolve: ResolveHook = async (specifier, context, next) => {
  const { parentURL = '' } = context;
  if (first && specifier.startsWith('zod') && parentURL.startsWith(inBuild('sdk'))) {
    // The adapter must use the server's zod, wherever mcp-keel is installed, or else the one that came with its SDK.
    const { specifier: sdk, parentURL: server } = first;
    const from = async (name: string, parent: string) => next(name, { ...context, parentURL: parent });
    const fromSdk = async (name: string) => from(name, (await from(sdk, server)).url);
    if (specifier === 'zod-to-json-schema') return fromSdk(specifier);
    // Before 3.25, zod has no subpaths.
    return from(specifier, server)
      .catch(() => fromSdk(specifier))
      .catch(() => fromSdk('zod'));
  }
  const redirect = isInSdk(parentURL) ? undefined : redirectOf(specifier);
  if (!redirect) return next(specifier, context);
  first ??= { specifier, parentURL };
  if (!redirect.names) return { url: redirect.url, shortCircuit: true };
  const real = await next(specifier, context);
  const [kept, adapter] = [JSON.stringify(real.url), JSON.stringify(redirect.url)];
  let source = `export * from ${kept}; export { ${redirect.names} } from ${adapter};`;
  if (redirect.hasErrorClasses)
    source += `import * as real from ${kept}; import { useErrorClasses } from ${adapter}; useErrorClasses(real);`;
  return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
};
