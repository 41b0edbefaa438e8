import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path: string) => fileURLToPath(new URL(`./src/${path}`, import.meta.url));

// Tests import the package by name. In process that is the source; child processes get the build.
const alias = [
  { find: /^mcp-keel$/, replacement: source('index.ts') },
  { find: /^mcp-keel\/(core|extend|features)$/, replacement: source('$1.ts') },
  { find: /^mcp-keel\/(node|web)$/, replacement: source('$1/index.ts') },
  { find: /^mcp-keel\/sdk\/types\.js$/, replacement: source('layers/sdk/types.ts') },
  { find: /^mcp-keel\/sdk\/.+\/webStandard.+$/, replacement: source('layers/sdk/transports/web-http.ts') },
  { find: /^mcp-keel\/sdk\/(?!v2$).+$/, replacement: source('layers/sdk/index.ts') },
  { find: /^mcp-keel\/(.+)$/, replacement: source('layers/$1/index.ts') },
];

/** Suites that need more than the root install. Each is a folder of `test/suites/` with a script of its own. */
const heavySuites = [
  'spec',
  'interop',
  'sdk',
  'runtimes',
  'package',
  'oidc',
  'cluster',
  'backends',
  'agents',
  'schemas',
  'extensions',
  'languages',
  'long',
];

const project = (name: string, include: string, testTimeout: number) => ({
  resolve: { alias },
  test: {
    name,
    include: [include],
    exclude: ['**/node_modules/**'],
    testTimeout,
    hookTimeout: testTimeout,
  },
});

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      project('unit', 'test/unit/**/*.test.ts', 20_000),
      ...heavySuites.map((suite) => project(suite, `test/suites/${suite}/**/*.test.ts`, 120_000)),
    ],
  },
});
