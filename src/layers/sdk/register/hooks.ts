// Node's hooks for `import`. They run in a thread of their own.
import type { ResolveHook } from 'node:module';
import { inBuild, isInSdk, redirectOf } from './redirects.ts';

/** The file that first imported the SDK, and by which name. */
let first: { readonly specifier: string; readonly parentURL: string } | undefined;

export const resolve: ResolveHook = async (specifier, context, next) => {
  const { parentURL = '' } = context;
  if (first && specifier.startsWith('zod') && parentURL.startsWith(inBuild('sdk'))) {
    // The adapter must use the server's zod, wherever mcp-keel is installed. Before 3.25, zod has no subpaths.
    const beside = async (name: string, parent: string) => next(name, { ...context, parentURL: parent });
    const { url } = await beside(first.specifier, first.parentURL);
    const server = first.parentURL;
    if (specifier === 'zod-to-json-schema') return beside(specifier, url);
    return beside(specifier, server)
      .catch(() => beside(specifier, url))
      .catch(() => beside('zod', url));
  }
  const redirect = isInSdk(parentURL) ? undefined : redirectOf(specifier);
  if (!redirect) return next(specifier, context);
  first ??= { specifier, parentURL };
  if (!redirect.names) return { url: redirect.url, shortCircuit: true };
  const real = await next(specifier, context);
  const source = `export * from ${JSON.stringify(real.url)}; export { ${redirect.names} } from ${JSON.stringify(redirect.url)};`;
  return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
};
