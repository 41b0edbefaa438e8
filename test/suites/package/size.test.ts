import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { type BuildOptions, build } from 'esbuild';
import { expect, test } from 'vitest';
import { ENTRIES, inRoot } from './consumer.ts';

const SMALL_SERVER = readFileSync(inRoot('docs/examples/small-server.js'), 'utf8');
const WHOLE_SERVER = SMALL_SERVER.replaceAll('BaseServer', 'Server').replace('.install(tools)', '');

/** In kB of 1,000 bytes. `held` is for a goal that is missed: the measured size and a small margin. */
const BUILDS = [
  { name: 'the small server', goal: 29, held: 36, source: SMALL_SERVER },
  { name: 'the same with the whole Server', goal: 45, held: 56.5, source: WHOLE_SERVER },
  { name: 'connect from mcp-keel/web', goal: 38, held: 44.5, source: "export { connect } from 'mcp-keel/web';" },
];

const FROM_SOURCE = {
  'mcp-keel': './src/index.portable.ts',
  'mcp-keel/features': './src/features.ts',
  'mcp-keel/web': './src/web/index.ts',
};

async function bundle(contents: string, options?: BuildOptions) {
  const { outputFiles, metafile, warnings } = await build({
    stdin: { contents, resolveDir: inRoot() },
    absWorkingDir: inRoot(),
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'browser',
    ...options,
    write: false,
    metafile: true,
  });
  expect(warnings).toEqual([]);
  const { contents: bytes } = outputFiles[0];
  const { inputs } = Object.values(metafile.outputs)[0];
  const files = Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0);
  return { length: bytes.length, kB: gzipSync(bytes, { level: 9 }).length / 1000, files };
}

test.each(BUILDS)('$name does not grow', async ({ name, goal, held = goal, source }) => {
  const { kB } = await bundle(source);
  const verdict = kB <= goal ? 'met' : `MISSED by ${(kB - goal).toFixed(1)} kB, and held at ${held} kB`;
  console.log(`${name}: ${kB.toFixed(1)} kB. The goal of ${goal} kB is ${verdict}.`);
  expect(kB).toBeLessThanOrEqual(held);
});

test.each(BUILDS)('$name is within 1 % of a bundle of the source', async ({ source }) => {
  const [built, direct] = [await bundle(source), await bundle(source, { alias: FROM_SOURCE })];
  expect(built.files).toContain('dist/part-engine.js');
  expect(built.kB / direct.kB).toBeLessThan(1.01);
});

test.each(['browser', 'workerd', 'edge-light'])('a bundle for %s holds no Ajv', async (condition) => {
  const source = "export * from 'mcp-keel'; export * as web from 'mcp-keel/web';";
  const { files } = await bundle(source, {
    platform: 'neutral',
    mainFields: ['module', 'main'],
    conditions: [condition],
  });
  expect(files.filter((path) => /ajv/.test(path))).toEqual([]);
  expect(files).toContain('dist/part-engine.js');
});

test('mcp-keel/core holds no package', async () => {
  expect((await bundle("export * from 'mcp-keel/core';", { platform: 'neutral' })).files).toEqual([
    'dist/part-engine.js',
  ]);
});

test('no byte of an opt-in layer is in a bundle of the whole engine', async () => {
  const engine = /^mcp-keel(\/(core|features|extend|web|node))?$/;
  const everything = (entries) => entries.map((entry, index) => `export * as m${index} from '${entry}';`).join('');
  const layers = ENTRIES.filter((entry) => !engine.test(entry)).map((entry) => entry.split('/')[1]);
  const ofLayer = new RegExp(
    `dist/(${layers.join('|')})|node_modules/(jose|yaml|oauth4webapi|jsonc-parser|@opentelemetry|@?redis)`,
  );
  const layerFiles = async (entries) =>
    (await bundle(everything(entries), { platform: 'node' })).files.filter((path) => ofLayer.test(path));
  expect(await layerFiles(ENTRIES.filter((entry) => engine.test(entry)))).toEqual([]);
  expect((await layerFiles(ENTRIES)).length).toBeGreaterThan(layers.length);
});
