// The shape of the source: which folder may import what, and what a stdio server loads.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { describe, expect, it } from 'vitest';
import { connectTo, script } from '../support/children.ts';
import { say } from '../support/harness.ts';

const ROOT = new URL('../../', import.meta.url);
const read = (path: string) => readFileSync(new URL(path, ROOT), 'utf8');
const manifest = JSON.parse(read('package.json'));

const sources = readdirSync(new URL('src', ROOT), { recursive: true, encoding: 'utf8' })
  .filter((path) => /\.(ts|cjs)$/.test(path))
  .map((path) => ({
    file: path.replaceAll('\\', '/'),
    code: read(`src/${path}`).replace(/^\s*(\/\/|\/?\*(?!.*\*\/ *\S)).*/gm, ''),
  }));

const IMPORT = /^(?:import|export)( type)? (?:[\w\s{},*]+ from )?'([^']+)'|(?<![\w.])(?:import|require)\('([^']+)'\)/gm;

/** A file at the top of `src` is an entry file, or joins the two roles for one. */
const folderOf = (file: string) => (file.includes('/') ? file.replace(/^layers\//, '').split('/')[0]! : 'top');

const imports = sources.flatMap(({ file, code }) =>
  [...code.matchAll(IMPORT)].map(([, typeOnly, fixed, lazy]) => {
    const specifier = (fixed ?? lazy)!;
    const isLocal = specifier.startsWith('.');
    const target = isLocal ? posix.join(posix.dirname(file), specifier) : specifier;
    return {
      file,
      target,
      isLocal,
      typeOnly: Boolean(typeOnly),
      from: folderOf(file),
      to: isLocal ? folderOf(target) : undefined,
    };
  }),
);
const local = imports.filter(({ isLocal }) => isLocal);
const external = imports.filter(({ isLocal }) => !isLocal);
const packages = external.filter(({ target }) => !target.startsWith('node:'));
const packageOf = (specifier: string) => specifier.match(/^(@[^/]+\/)?[^/]+/)![0];
const shown = (found: typeof imports) => found.map(({ file, target }) => `${file} imports ${target}`);

/** A folder of the core may import only those of a lower rank. */
const RANK: Record<string, number> = {
  jsonrpc: 0,
  protocol: 1,
  engine: 2,
  schema: 2,
  server: 3,
  client: 3,
  http: 4,
  top: 5,
  web: 6,
  node: 7,
};
const LAYERS = [
  'oauth',
  'auth',
  'skills',
  'apps',
  'card',
  'tasks',
  'events',
  'redis',
  'otel',
  'agents',
  'host',
  'testing',
  'sdk',
  'cli',
];

/** The files that loading an entry file can run. */
function reachable(entry: string) {
  const files = new Set([entry]);
  for (const file of files) {
    for (const each of local) if (each.file === file && !each.typeOnly) files.add(each.target);
  }
  return files;
}

describe('the import graph', () => {
  it('is read whole, and has only folders that have a place in it', () => {
    const files = new Set(sources.map(({ file }) => file));
    expect(shown(local.filter(({ target }) => !files.has(target)))).toEqual([]);
    expect(imports).toHaveLength(
      sources.flatMap(({ code }) => code.match(/ from '[^' ]+';$|^import '|(?<![\w.])(import|require)\('/gm) ?? [])
        .length,
    );
    expect(
      [...new Set([...files].map(folderOf))].filter((folder) => !(folder in RANK) && !LAYERS.includes(folder)),
    ).toEqual([]);
    expect(reachable('core.ts')).toContain('jsonrpc/codec.ts');
  });

  it('runs one way, and server and client never import each other', () => {
    const inCore = local.filter(({ file, from, to }) => from in RANK && from !== to && file !== 'small.ts');
    expect(shown(inCore.filter(({ from, to }) => !(RANK[to!]! < RANK[from]!)))).toEqual([]);
  });

  it('has no cycle between files, of types either', () => {
    const cycles: string[] = [];
    const finished = new Set<string>();
    const visit = (file: string, path: string[]) => {
      if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(' > '));
      else if (!finished.has(file))
        for (const each of local) if (each.file === file) visit(each.target, [...path, file]);
      finished.add(file);
    };
    for (const { file } of sources) visit(file, []);
    expect(cycles).toEqual([]);
  });

  it('lets the opt-in layers use only the public entry files', () => {
    const isEntry = (target: string) => /^(core|extend|features|([\w/]+\/)?index)\.ts$/.test(target);
    expect(
      shown(local.filter(({ from, to, target }) => LAYERS.includes(from) && from !== to && !isEntry(target))),
    ).toEqual([]);
  });

  it('keeps Node and packages out of the portable folders', () => {
    const bare = ['jsonrpc', 'protocol', 'engine', 'server', 'client', 'top'];
    expect(shown(external.filter(({ from }) => bare.includes(from)))).toEqual([]);
    const portable = external.filter(({ from }) => ['http', 'schema', 'web'].includes(from));
    expect(shown(portable.filter(({ target }) => target.startsWith('node:')))).toEqual([]);
  });

  it.each([
    ['core.ts', []],
    ['index.portable.ts', []],
    ['index.ts', ['ajv']],
  ])('lets %s reach the packages %j alone', (entry, allowed) => {
    const files = reachable(entry);
    expect(
      external.filter(({ file, typeOnly }) => files.has(file) && !typeOnly).map(({ target }) => packageOf(target)),
    ).toEqual(allowed);
  });

  it('has one importing module for each package that the manifest names, and no other package', () => {
    const declared = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
    expect(shown(packages.filter(({ target }) => !declared.includes(packageOf(target))))).toEqual([]);
    for (const name of declared) {
      const importers = packages
        .filter(({ target, typeOnly }) => !typeOnly && packageOf(target) === name)
        .map(({ file }) => file);
      expect(new Set(importers).size, `${name} is imported by ${importers}`).toBeLessThanOrEqual(1);
    }
  });

  it('has nothing of the official SDK, but the names that the adapter stands in for', () => {
    expect(read('package-lock.json')).not.toContain('@modelcontextprotocol');
    expect(sources.filter(({ code }) => code.includes('@modelcontextprotocol')).map(({ file }) => file)).toEqual([
      'layers/sdk/register/redirects.ts',
    ]);
  });
});

it('no date of a revision stands outside src/protocol', () => {
  const dated = sources.filter(({ code }) => /\b202[4-9]-\d\d-\d\d\b/.test(code)).map(({ file }) => file);
  expect(dated).toContain('protocol/revisions.ts');
  expect(dated.filter((file) => folderOf(file) !== 'protocol')).toEqual([]);
});

it('a stdio server loads no HTTP, and no package for a call', async () => {
  const client = await connectTo(script('keel'));
  const loaded = async () => JSON.parse(await say(client, 'loaded'));
  await client.listTools();
  const atFirst = await loaded();
  expect(atFirst.packages).toEqual([]);
  expect(atFirst.builtIn).toContain('stream');
  expect(atFirst.builtIn.filter((name: string) => /http|undici|child_process/.test(name))).toEqual([]);

  await say(client, 'echo', { text: 'a' });
  expect((await loaded()).packages).toEqual([]);
});
