import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const inRoot = (path) => fileURLToPath(new URL(`../../../../${path}`, import.meta.url));

/** The text of every transcript, by its name. */
export const transcripts = Object.fromEntries(
  readdirSync(inRoot('spec-fixtures'), { recursive: true })
    .filter((name) => name.endsWith('.transcript'))
    .map((name) => [name, readFileSync(inRoot(`spec-fixtures/${name}`), 'utf8')]),
);

/** For each way to take the engine: the folder that is copied, and what `mcp-keel/…` then stands for. */
const FORMS = {
  package: ['dist', JSON.parse(readFileSync(inRoot('package.json'), 'utf8')).exports],
  source: [
    'src',
    {
      '.': './src/index.ts',
      './core': './src/core.ts',
      './extend': './src/extend.ts',
      './node': './src/node/index.ts',
      './web': './src/web/index.ts',
      './*': './src/layers/*/index.ts',
    },
  ],
  // The runner brings a second copy of the engine, whose client replays the transcripts.
  vendored: [
    'dist',
    {
      '.': './dist/vendor/mcp-keel-web.js',
      './web': './dist/vendor/mcp-keel-web.js',
      './core': './dist/vendor/mcp-keel-core.js',
      './testing': './dist/testing.js',
      './extend': './dist/extend.js',
    },
  ],
};

/** A folder outside the checkout that holds the programs, the transcripts and the engine in one of its forms. */
export function makeProject(form = 'package') {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-keel-runtimes-'));
  const path = (name) => join(folder, name);
  const [copied, exports] = FORMS[form];
  const { dependencies, sideEffects } = JSON.parse(readFileSync(inRoot('package.json'), 'utf8'));
  writeFileSync(
    path('package.json'),
    JSON.stringify({ name: 'mcp-keel', version: '1.0.0', type: 'module', sideEffects, exports, dependencies }),
  );
  symlinkSync(inRoot('node_modules'), path('node_modules'));
  cpSync(inRoot(copied), path(copied), { recursive: true });
  cpSync(inRoot('test/suites/runtimes/programs'), folder, { recursive: true });
  cpSync(inRoot('test/support/reference-server.js'), path('reference-server.js'));
  writeFileSync(path('transcripts.js'), `export default ${JSON.stringify(transcripts)};`);
  return {
    path,
    /** One of the programs as a single ES module. */
    async bundle(name, options) {
      const common = { entryPoints: [path(name)], bundle: true, format: 'esm', write: false, logLevel: 'silent' };
      return (await build({ ...common, ...options })).outputFiles[0].text;
    },
    remove: () => rmSync(folder, { recursive: true }),
  };
}
