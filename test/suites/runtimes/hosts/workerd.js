import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installed, start } from './processes.js';

/** The conditions with which Wrangler bundles. */
export const WORKERD = { platform: 'browser', conditions: ['workerd', 'worker', 'browser'] };

// No flag brings Node's modules. Outgoing requests reach loopback only.
const CONFIG = `
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      modules = [(name = "main.js", esModule = embed "main.js")],
      compatibilityDate = "2026-01-01",
      durableObjectNamespaces = [OBJECTS],
      durableObjectStorage = (inMemory = void),
      bindings = [BINDINGS],
    )),
    (name = "internet", network = (allow = ["local"])),
  ],
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
);`;

/** Serves a bundled worker on a free port. Its Durable Object class, if it has one, is bound as `env.OBJECTS`. */
export async function startWorkerd(code, objectClass) {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-keel-workerd-'));
  const config = CONFIG.replace(
    'OBJECTS',
    objectClass ? `(className = "${objectClass}", uniqueKey = "key")` : '',
  ).replace('BINDINGS', objectClass ? `(name = "OBJECTS", durableObjectNamespace = "${objectClass}")` : '');
  writeFileSync(join(folder, 'main.js'), code);
  writeFileSync(join(folder, 'config.capnp'), config);
  try {
    const running = await start([installed('workerd'), 'serve', join(folder, 'config.capnp'), '--control-fd=3'], 3);
    return { ...running, origin: `http://127.0.0.1:${JSON.parse(running.line).port}` };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
