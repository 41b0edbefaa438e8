import { copyFileSync, existsSync, rmSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import { build } from 'rolldown';

/** The entries of the engine, which share its insides. */
const engine = {
  index: 'src/index.ts',
  'index.edge': 'src/index.edge.ts',
  core: 'src/core.ts',
  web: 'src/web/index.ts',
  node: 'src/node/index.ts',
};

/** The entries that see only those above. */
const layers = {
  testing: 'src/testing/index.ts',
  auth: 'src/auth/index.ts',
  oauth: 'src/oauth/index.ts',
  'oauth-node': 'src/oauth/node/index.ts',
  tasks: 'src/tasks/index.ts',
  redis: 'src/redis/index.ts',
  otel: 'src/otel/index.ts',
  host: 'src/host/index.ts',
  cli: 'src/cli/main.ts',
};

// Copied as it is: inside an ES module, its lazy `require` calls would become ones that no other bundler follows.
const LIBRARIES = { 'libraries.cjs': 'src/schema/libraries.cjs' };

/** Bundles some entries. `outside` maps the names of other files in dist/ to the sources that they stand for. */
function bundle(entries, outside, groups) {
  const names = new Map(Object.entries(outside).map(([name, path]) => [resolve(path), name]));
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
    input: Object.fromEntries(Object.entries(entries).filter(([, path]) => existsSync(path))),
    plugins: [leaveOutside],
    platform: 'neutral',
    transform: { target: 'es2022' },
    makeAbsoluteExternalsRelative: false,
    preserveEntrySignatures: 'strict',
    experimental: { attachDebugInfo: 'none' },
    output: {
      dir: 'dist',
      chunkFileNames: 'part-[name].js',
      minifyInternalExports: false,
      comments: { annotation: true, jsdoc: false },
      codeSplitting: { groups },
    },
  });
}

rmSync('dist', { recursive: true, force: true });

// Node spends more time on finding a file than on reading it. So what the entries share is one file, and a stdio server
// loads no other part. What imports a package, or is loaded on demand, stays apart. Bundlers drop what is not used.
const SHARED = /^(?:jsonrpc|protocol|engine|server|client|schema|http|node)\/|^in-memory/;
const APART = /^http\/client\/(?!mirror)|^node\/(?!serve-stream|line-stream)|^schema\/(?:edge|default)-validator/;
const isShared = (id) => {
  const path = relative('src', id).replaceAll(sep, '/');
  return SHARED.test(path) && !APART.test(path);
};

await bundle(engine, LIBRARIES, [{ name: 'engine', test: isShared, minShareCount: 2 }]);
await bundle(layers, Object.fromEntries(Object.entries(engine).map(([name, path]) => [`${name}.js`, path])), []);
for (const [name, path] of Object.entries(LIBRARIES)) copyFileSync(path, `dist/${name}`);
