import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { Server, toolFailure } from 'mcp-keel';
import { connect } from 'mcp-keel/node';
import { expect, onTestFinished, test } from 'vitest';

const run = promisify(execFile);
const inDocs = (ending: string, folder = 'docs') =>
  readdirSync(folder)
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);
const pages = ['README.md', 'CHANGELOG.md', 'bench/README.md', 'spec-fixtures/README.md', ...inDocs('.md')];
const read = (path: string) => readFileSync(path, 'utf8');
const blocksOf = (page: string, language: string) =>
  [...read(page).matchAll(/^```(\w+)\n(.*?)^```$/gms)].filter(([, tag]) => tag === language).map(([, , code]) => code);

/** Inside the package, so that its name resolves to the build. */
function scratchFolder() {
  mkdirSync('.scratch', { recursive: true });
  const folder = mkdtempSync('.scratch/docs-');
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test('the code in the docs and the examples type-checks against the published types', async () => {
  const folder = scratchFolder();
  // The code of this page needs other packages, so test/suites/agents checks it.
  const files = pages
    .filter((page) => page !== 'docs/agents.md')
    .flatMap((page) =>
      blocksOf(page, 'ts').map((code, index) => {
        const name = `${page.replace(/\W/g, '-')}-${index + 1}.ts`;
        writeFileSync(join(folder, name), `${code}\nexport {};\n`);
        return name;
      }),
    );
  expect(files.length).toBeGreaterThan(20);
  const compilerOptions = {
    ...{ target: 'esnext', module: 'nodenext', types: ['node'], strict: true, skipLibCheck: true },
    ...{ noEmit: true, allowJs: true, checkJs: true, allowImportingTsExtensions: true },
  };
  const examples = inDocs('.js', 'docs/examples').map((path) => resolve(path));
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: [...files, ...examples] }));
  const checked = await run(process.execPath, ['node_modules/typescript/bin/tsc', '-p', folder]).catch(
    (error) => error,
  );
  expect(checked.stdout).toBe('');
  expect(checked).not.toBeInstanceOf(Error);
}, 60_000);

test('every link between pages leads to a file and a heading', () => {
  const slug = (heading: string) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const broken = pages.flatMap((page) =>
    [
      ...read(page)
        .replace(/^```.*?^```$/gms, '')
        .matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]+))?\)/g),
    ]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        if (!existsSync(target)) return true;
        return anchor && ![...read(target).matchAll(/^#+ (.+)$/gm)].some(([, heading]) => slug(heading) === anchor);
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test('the README lists every page, and the limits page every limit', () => {
  expect(inDocs('.md').filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
  const limits = Object.keys(new Server({ name: 'any', version: '1' }).limits);
  expect(limits.filter((name) => !read('docs/errors.md').includes(`\`${name}\``))).toEqual([]);
});

test("the README's client calls the README's server", async () => {
  const folder = scratchFolder();
  const [server, client] = blocksOf('README.md', 'ts');
  writeFileSync(join(folder, 'server.js'), server);
  writeFileSync(join(folder, 'client.js'), client);
  const { stdout } = await run(process.execPath, ['client.js'], { cwd: folder });
  expect(stdout).toContain("text: 'hi'");
});

test('the demo shows the matrix, progress, a cancellation and a refusal', async () => {
  const { stdout, stderr } = await run(process.execPath, ['docs/examples/demo.js']);
  expect(stdout).toMatch(/tools\/call +yes/);
  expect(stdout).toMatch(/prompts\/get +no: the server did not declare the capability prompts/);
  expect(stdout).toContain('1 of 3\n  2 of 3\n  3 of 3\n  Indexed in 3 steps');
  expect(stdout).toContain('kind: cancelled');
  expect(stdout).toMatch(/kind: not-negotiated, outcome: not-sent\n.*is not negotiated/);
  expect(stderr).toBe('');
});

test('the notes example deletes a note only after asking', async () => {
  const answers = [{ action: 'decline' }, { action: 'accept', content: { yes: true } }];
  const client = await connect(
    { command: process.execPath, args: ['docs/examples/notes-server.js'] },
    { name: 'test', version: '1' },
    { elicitForm: () => answers.shift() as any },
  );
  onTestFinished(() => client.close());
  const call = (name: string) => client.callTool({ name, arguments: { title: 'welcome' } });
  await call('delete');
  expect((await client.readResource({ uri: 'notes://welcome' })).contents[0].text).toBe('Hello from mcp-keel');
  await call('delete');
  expect(toolFailure(await call('read'))).toEqual({ code: 'not_found', fault: true });
});
