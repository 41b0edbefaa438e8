// mcp-keel/sdk/register: `node --import mcp-keel/sdk/register server.js` runs a server of the official SDK on the adapter.
import Module, { createRequire, register } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { inBuild, isInSdk, redirectOf } from './redirects.ts';

// Once the hooks are on, each file that is imported costs two messages to their thread. Zod has about a hundred, and
// every server of the SDK loads it, so it is loaded first. If it is not beside the server, that only takes longer.
await Promise.allSettled([importZodOf(process.argv[1] ?? ''), import(inBuild('sdk.js'))]);
register(inBuild('sdk-hooks.js'));

async function importZodOf(script: string): Promise<void> {
  const manifest = createRequire(script).resolve('zod/package.json');
  await import(new URL('index.js', pathToFileURL(manifest)).href);
}

// Node's hooks do not see `require`.
const requireAdapter = createRequire(import.meta.url);
const requireReal = Module.prototype.require;
Module.prototype.require = function (this: Module, specifier: string): unknown {
  const redirect = redirectOf(specifier);
  if (!redirect || isInSdk(this.filename ?? '')) return requireReal.call(this, specifier);
  const adapter = requireAdapter(fileURLToPath(redirect.url));
  if (!redirect.names) return adapter;
  const real = requireReal.call(this, specifier);
  if (redirect.hasErrorClasses) adapter.useErrorClasses(real);
  return {
    ...real,
    ...Object.fromEntries(redirect.names.map((name) => [name, adapter[name]])),
  };
} as NodeJS.Require;
