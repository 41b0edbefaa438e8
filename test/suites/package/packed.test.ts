import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ENTRIES, inRoot, makeWorkspace, manifest, run, TOUR } from './consumer.ts';

const NODE_ONLY = /\/sdk\b|\/(node|host|service|redis)$/;
const OPTIONAL = Object.keys(manifest.peerDependencies);
const tool = (name) => inRoot(`test/suites/package/node_modules/.bin/${name}`);
let workspace;
let tarball;

beforeAll(async () => {
  workspace = await makeWorkspace();
  symlinkSync(inRoot('node_modules'), join(workspace.source, 'node_modules'));
  await run(workspace.source, 'npm', 'pack', '--pack-destination', workspace.folder);
  tarball = join(workspace.folder, `mcp-keel-${manifest.version}.tgz`);
  await workspace.install(tarball, `@types/node@${manifest.devDependencies['@types/node']}`);
  const { app } = workspace;
  cpSync(join(app, 'node_modules/mcp-keel/dist/vendor'), join(app, 'vendor'), { recursive: true });
});
afterAll(() => workspace?.remove());

describe('with no optional peer installed', () => {
  test.each([[[]], [['--disallow-code-generation-from-strings']]])(
    'serves and calls, with the flags %j',
    async (flags) => {
      expect(await workspace.node(...flags, 'tour.js')).toEqual(TOUR);
    },
  );

  test('a stdio server loads four files, and no package', async () => {
    const files = ['index.js', 'load-ajv.cjs', 'node.js', 'part-engine.js'];
    expect(await workspace.node('loaded.js')).toEqual(files.map((name) => `mcp-keel/dist/${name}`));
  });

  test('two copies work together', async () => {
    const outcomes = Object.entries(await workspace.node('two-copies.js'));
    expect(outcomes).toHaveLength(48);
    expect(outcomes.filter(([, outcome]) => outcome !== 'true,4242,Out of stock,Ada')).toEqual([]);
  });

  // The packages that are CommonJS need `require` for Node's own modules, which esbuild does not give an ES module.
  const banner = "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);";

  test.each([
    ['esm', 'tour.mjs', banner],
    ['cjs', 'tour.cjs', ''],
  ] as const)('bundles for Node as %s, and runs away from node_modules', async (format, name, js) => {
    const outfile = join(workspace.folder, 'bundled', name);
    const entryPoints = [join(workspace.app, 'tour.js')];
    const { warnings } = await build({ entryPoints, outfile, format, banner: { js }, bundle: true, platform: 'node' });
    expect(warnings).toEqual([]);
    expect(await workspace.node(outfile)).toEqual(TOUR);
    expect(await workspace.node('--disallow-code-generation-from-strings', outfile)).toEqual(TOUR);
  });

  test.each(['core', 'web'])('the vendored %s is readable, licensed, and needs no other file', async (name) => {
    const [code, types] = ['js', 'd.ts'].map((end) =>
      readFileSync(join(workspace.app, `vendor/mcp-keel-${name}.${end}`), 'utf8'),
    );
    for (const text of [code, types]) {
      expect(text).toMatch(/^\/\*!\n.*\n \*\n \* MIT License/);
      expect(text).toContain('Serves one peer over any channel at all.');
      expect(text.match(/^import .*|(?<![.\w])(import|require)\(['"].*/gm)).toBeNull();
    }
    const included = [...code.matchAll(/It includes (\S+)/g)].map(([, each]) => each);
    expect(included).toEqual(name === 'web' ? ['eventsource-parser'] : []);
  });
});

describe('with the optional peers', () => {
  beforeAll(() => workspace.install(...OPTIONAL.map((name) => `${name}@${manifest.devDependencies[name]}`)));

  test('every entry loads through require', async () => {
    expect(await workspace.node('--no-warnings', 'require.cjs', ...ENTRIES)).toEqual(ENTRIES);
  });

  test('no entry has a side effect on import', async () => {
    const culprit = 'data:text/javascript,globalThis.leak=setTimeout(()=>{})';
    expect(await workspace.node('side-effects.js', ...ENTRIES, culprit)).toEqual(['Timeout', 'globalThis.leak']);
  });

  describe.each([
    ['TypeScript 7', inRoot('node_modules/typescript/bin/tsc')],
    ['TypeScript 5', inRoot('test/suites/package/node_modules/typescript-5/bin/tsc')],
  ])('%s', (_, tsc) => {
    function compile(source, options, ...files) {
      mkdirSync(join(workspace.app, 'check'), { recursive: true });
      const compilerOptions = { strict: true, noEmit: true, skipLibCheck: false, target: 'es2022', ...options };
      writeFileSync(join(workspace.app, 'check/main.ts'), source);
      writeFileSync(
        join(workspace.app, 'check/tsconfig.json'),
        JSON.stringify({ compilerOptions, files: ['main.ts', ...files] }),
      );
      return run(workspace.app, process.execPath, tsc, '-p', 'check', '--extendedDiagnostics');
    }
    const importing = (entries) => entries.map((entry, index) => `export * as m${index} from '${entry}';`).join('\n');
    const forNode = { module: 'nodenext', lib: ['es2022'], types: ['node'] };

    test('compiles every entry with @types/node', async () => {
      await expect(compile(importing(ENTRIES), forNode, '../typed.ts')).resolves.not.toContain('error');
    });

    test('compiles the portable entries without it', async () => {
      const options = { module: 'preserve', lib: ['es2022', 'dom'], types: [], listFiles: true };
      const source = importing(ENTRIES.filter((entry) => !NODE_ONLY.test(entry)));
      await expect(compile(source, options, '../typed.ts')).resolves.not.toContain('@types/node');
    });

    // Instantiations stand for time, as they do not depend on the machine's load. Today's 115,000 take 1 to 3 s.
    test('checks 200 typed tools with little work', async () => {
      const source = [
        "import { Server } from 'mcp-keel';",
        "const server = new Server({ name: 'many', version: '1.0.0' });",
        ...Array.from({ length: 200 }, (_, index) => typedTool(index)),
      ].join('\n');
      const output = await compile(source, { ...forNode, skipLibCheck: true });
      console.log(output.match(/^(Instantiations|Total time).*/gm)?.join('\n'));
      expect(Number(/Instantiations: +(\d+)/.exec(output)?.[1])).toBeLessThan(200_000);
    });
  });
});

function typedTool(index: number): string {
  const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
  const line = object({ sku: { type: 'string' }, [`count${index}`]: { type: 'integer' } });
  const definition = {
    name: `tool${index}`,
    inputSchema: object({ mode: { enum: ['a', `b${index}`] }, lines: { type: 'array', items: line } }),
    outputSchema: object({ [`total${index}`]: { type: 'number' } }),
  };
  const total = `args.lines.reduce((sum, line) => sum + line.count${index}, args.mode.length)`;
  return `server.tool(${JSON.stringify(definition)}, (args) => ({ structuredContent: { total${index}: ${total} } }));`;
}

test('passes publint', async () => {
  expect(await run(workspace.folder, tool('publint'), 'run', tarball, '--strict')).not.toMatch(/Errors|Warnings/);
});

// The package is ES modules only, which `require` loads from Node 20.19 on. The tool does not know that.
test('passes attw', async () => {
  const output = await run(workspace.folder, tool('attw'), tarball, '--profile', 'esm-only', '--no-definitely-typed');
  expect(output).toContain('mcp-keel/core');
});
