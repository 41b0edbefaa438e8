import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path: string) => fileURLToPath(new URL(`./src/${path}`, import.meta.url));

// Tests import the package by name. In process that is the source; child processes get the build.
const alias = [
  { find: /^mcp-keel$/, replacement: source('index.ts') },
  { find: /^mcp-keel\/core$/, replacement: source('core.ts') },
  { find: /^mcp-keel\/(.+)$/, replacement: source('$1/index.ts') },
];

/** Suites that need more than the root install. Each is a folder of `test/` with a script of its own. */
const heavySuites = ['spec', 'interop', 'runtimes', 'package', 'oidc', 'cluster', 'backends', 'long'];

const project = (name: string, include: string, exclude: string[], testTimeout: number) => ({
  resolve: { alias },
  test: {
    name,
    include: [include],
    exclude: ['**/node_modules/**', ...exclude],
    testTimeout,
    hookTimeout: testTimeout,
  },
});

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      project(
        'unit',
        'test/**/*.test.ts',
        heavySuites.map((suite) => `test/${suite}/**`),
        20_000,
      ),
      ...heavySuites.map((suite) => project(suite, `test/${suite}/**/*.test.ts`, [], 120_000)),
    ],
  },
});
