// mcp-keel/sdk/register: `node --import mcp-keel/sdk/register server.js` runs a server of the official SDK on the adapter.
import Module, { createRequire, register } from 'node:module';
import { fileURLToPath } from 'node:url';
import { inBuild, isInSdk, redirectOf } from './redirects.ts';

register(inBuild('sdk-hooks.js'));

// Node's hooks do not see `require`.
const requireAdapter = createRequire(import.meta.url);
const requireReal = Module.prototype.require;
Module.prototype.require = function (this: Module, specifier: string): unknown {
  const redirect = redirectOf(specifier);
  if (!redirect || isInSdk(this.filename ?? '')) return requireReal.call(this, specifier);
  const adapter = requireAdapter(fileURLToPath(redirect.url));
  if (!redirect.names) return adapter;
  return {
    ...requireReal.call(this, specifier),
    ...Object.fromEntries(redirect.names.map((name) => [name, adapter[name]])),
  };
} as NodeJS.Require;
