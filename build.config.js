import { copyFileSync, existsSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const entries = {
  index: 'src/index.ts',
  'index.edge': 'src/index.edge.ts',
  core: 'src/core.ts',
  web: 'src/web/index.ts',
  node: 'src/node/index.ts',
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

rmSync('dist', { recursive: true, force: true });

// Left as it is: in an ES module, esbuild would turn its lazy `require` calls into ones that no other bundler follows.
const lazyLibraries = {
  name: 'lazy-libraries',
  setup(bundler) {
    bundler.onResolve({ filter: /\/libraries\.cjs$/ }, () => ({
      path: './libraries.cjs',
      external: true,
      sideEffects: false,
    }));
    bundler.onEnd(() => {
      // Its importer may end up in an entry or in a chunk.
      for (const folder of ['dist', 'dist/chunks']) copyFileSync('src/schema/libraries.cjs', `${folder}/libraries.cjs`);
    });
  },
};

// Bundled, because Node spends more time on resolving a module than on running it.
await build({
  entryPoints: Object.fromEntries(Object.entries(entries).filter(([, path]) => existsSync(path))),
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'es2022',
  packages: 'external',
  plugins: [lazyLibraries],
  logLevel: 'warning',
});
