import { copyFileSync, rmSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import { build } from 'rolldown';

/** The entries of the engine, which share its insides. */
const engine = {
  index: 'src/index.ts',
  'index.portable': 'src/index.portable.ts',
  core: 'src/core.ts',
  features: 'src/features.ts',
  extend: 'src/extend.ts',
  web: 'src/web/index.ts',
  node: 'src/node/index.ts',
};

/** Each is built by itself, and imports the other entries just as a user's program does. */
const layers = {
  testing: { testing: 'src/layers/testing/index.ts' },
  auth: { auth: 'src/layers/auth/index.ts' },
  oauth: { oauth: 'src/layers/oauth/index.ts', 'oauth-node': 'src/layers/oauth/node/index.ts' },
  tasks: { tasks: 'src/layers/tasks/index.ts' },
  skills: { skills: 'src/layers/skills/index.ts', 'skills-node': 'src/layers/skills/node/index.ts' },
  apps: { apps: 'src/layers/apps/index.ts' },
  card: { card: 'src/layers/card/index.ts' },
  events: { events: 'src/layers/events/index.ts', 'events-node': 'src/layers/events/node/index.ts' },
  redis: { redis: 'src/layers/redis/index.ts' },
  otel: { otel: 'src/layers/otel/index.ts' },
  agents: { agents: 'src/layers/agents/index.ts' },
  host: { host: 'src/layers/host/index.ts', 'host-service': 'src/layers/host/service/index.ts' },
  sdk: {
    sdk: 'src/layers/sdk/index.ts',
    'sdk-types': 'src/layers/sdk/types.ts',
    'sdk-web': 'src/layers/sdk/transports/web-http.ts',
    'sdk-v2': 'src/layers/sdk/v2/index.ts',
  },
  'sdk-register': { 'sdk-register': 'src/layers/sdk/register/index.ts' },
  'sdk-hooks': { 'sdk-hooks': 'src/layers/sdk/register/hooks.ts' },
  cli: { cli: 'src/cli/main.ts' },
  chart: { chart: 'src/cli/commands/bench/chart.ts' },
};

// Copied as it is: inside an ES module, its lazy `require` calls would become ones that no other bundler follows.
const AJV_LOADER = 'src/schema/load-ajv.cjs';

const allEntries = Object.entries(Object.assign({}, engine, ...Object.values(layers)));

/** Bundles some entries. Their other files are named after `prefix`. Packages and other entries stay outside. */
function bundle(prefix, entries, groups = []) {
  const others = allEntries.filter(([name]) => !(name in entries));
  const names = new Map(others.map(([name, path]) => [resolve(path), `${name}.js`]));
  names.set(resolve(AJV_LOADER), 'load-ajv.cjs');
  const leaveOutside = {
    name: 'leave-outside',
    resolveId(specifier, importer) {
      if (!importer) return null;
      const name = specifier.startsWith('.') ? names.get(resolve(importer, '..', specifier)) : specifier;
      if (!name) return null;
      return { id: name === specifier ? name : `./${name}`, external: true, moduleSideEffects: false };
    },
    // No file does anything on import, so one that is imported for no name need not be loaded.
    renderChunk: (code) => code.replace(/^import "\.\/.*";\n/gm, ''),
  };
  return build({
    input: entries,
    plugins: [leaveOutside],
    platform: 'neutral',
    transform: { target: 'es2022' },
    makeAbsoluteExternalsRelative: false,
    preserveEntrySignatures: 'strict',
    experimental: { attachDebugInfo: 'none' },
    output: {
      dir: 'dist',
      chunkFileNames: `${prefix}-[name].js`,
      minifyInternalExports: false,
      comments: { annotation: true, jsdoc: false },
      codeSplitting: { groups },
    },
  });
}

rmSync('dist', { recursive: true, force: true });

// Node spends more time on finding a file than on reading it. So what the entries share is one file, and a stdio server
// loads no other part. What imports a package, or is loaded on demand, stays apart. Bundlers drop what is not used.
const SHARED = /^(?:jsonrpc|protocol|engine|server|client|schema|http|node)\/|^(?:in-memory|server)\.ts/;
const APART = /^http\/client\/(?!mirror)|^node\/(?!serve-stream|line-stream|utf8)/;
const isShared = (id) => {
  const path = relative('src', id).replaceAll(sep, '/');
  return SHARED.test(path) && !APART.test(path);
};

// Under `mcp-keel/sdk/register`, each file costs two messages to the thread of Node's hooks.
const SDK_GROUPS = [{ name: 'shared', test: (id) => !/web-(?:http|request)/.test(id), minShareCount: 2 }];

await Promise.all([
  bundle('part', engine, [{ name: 'engine', test: isShared, minShareCount: 2 }]),
  ...Object.entries(layers).map(([name, entries]) => bundle(`${name}-part`, entries, name === 'sdk' ? SDK_GROUPS : [])),
]);
copyFileSync(AJV_LOADER, 'dist/load-ajv.cjs');
