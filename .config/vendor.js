// Writes dist/vendor: files to copy into a project, each one ES module with one file of types. Run it after tsc.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'rolldown';
import { flattenTypes } from './flatten-types.js';

const FILES = {
  'mcp-keel-core': { entries: ['core', 'features'], holds: 'mcp-keel/core with mcp-keel/features' },
  'mcp-keel-web': {
    entries: ['index.portable', 'features', 'web/index'],
    holds: 'mcp-keel, as built for browsers, with mcp-keel/features and mcp-keel/web',
  },
  'mcp-keel-small': { entries: ['small'], holds: 'BaseServer, the feature tools, attach and createFetchHandler' },
};

const manifestOf = (folder) => JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));

/** The name, version and licence of the package in a folder. */
function notice(folder) {
  const { name, version, license, author } = manifestOf(folder);
  const file = ['LICENSE', 'LICENSE.md'].map((each) => `${folder}/${each}`).find(existsSync);
  if (!file && license !== 'MIT') throw new Error(`${name} has no licence file to quote`);
  const terms = file
    ? readFileSync(file, 'utf8').trim()
    : `By ${author}, under the ${license} licence. Its terms are above.`;
  return `${name} ${version}\n\n${terms}`;
}

function header(holds, moduleIds = []) {
  const packages = moduleIds.flatMap((id) => /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/.exec(id) ?? []);
  const included = [...new Set(packages)].sort().map((folder) => `It includes ${notice(folder)}`);
  const text = [`This file holds ${holds}. It is built from ${notice('.')}`, ...included].join('\n\n');
  return `/*!\n${text.replace(/^/gm, ' * ').replace(/ +$/gm, '')}\n */\n`;
}

for (const [name, { entries, holds }] of Object.entries(FILES)) {
  const input = resolve(name);
  const source = entries.map((entry) => `export * from './src/${entry}.ts';`).join('\n');
  const { output } = await build({
    input,
    plugins: [{ name, resolveId: (id) => (id === input ? id : null), load: (id) => (id === input ? source : null) }],
    platform: 'browser',
    optimization: { inlineConst: false },
    transform: { target: 'es2022' },
    output: {
      file: `dist/vendor/${name}.js`,
      // The last line leads Deno to the types.
      postBanner: ({ moduleIds }) => `${header(holds, moduleIds)}// @ts-self-types="./${name}.d.ts"`,
    },
  });
  if (output[0].imports.length > 0) throw new Error(`${name}.js imports ${output[0].imports}`);
  const types = flattenTypes(entries.map((entry) => `dist/types/${entry}.d.ts`));
  writeFileSync(`dist/vendor/${name}.d.ts`, header(`the types of ${holds}`) + types);
}
