import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { expandUriTemplate, UriTemplate } from 'mcp-keel';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { UriRouter } from '../../../src/protocol/uri-router.ts';

const match = (template, uri) => new UriTemplate(template).match(uri);
const seeded = { seed: 6570, numRuns: 500 };
const textOf = (pieces, maxLength) => fc.array(fc.constantFrom(...pieces), { maxLength }).map((all) => all.join(''));

describe('UriTemplate', () => {
  test('describes itself', () => {
    expect(new UriTemplate('db://{a}/x{/b*}{?a:2,c}')).toMatchObject({ variables: ['a', 'b', 'c'], prefix: 'db://' });
  });

  test.each(['a{', 'a}', '{}', '{a b}', '{a,}', '{=a}', '{a:0}', '{a*:1}', '{..a}', '{a.}', '{{a}}', 'a b', '%zz{a}'])(
    'refuses %s',
    (template) => expect(() => new UriTemplate(template)).toThrow(`Invalid URI template "${template}"`),
  );

  test.each([
    ['n://{id}', 'n://a%2Fb', { id: 'a/b' }],
    ['n://{id}', 'n://%2541', { id: '%41' }],
    ['n://{id}', 'n://a@b:c+d', { id: 'a@b:c+d' }],
    ['f:///{+path}/meta', 'f:///a/meta/b/meta', { path: 'a/meta/b' }],
    ['f:///{+path}{?v}{#at}', 'f:///a/b?v=1#x/y', { path: 'a/b', v: '1', at: 'x/y' }],
    ['f:///{+url}', 'f:///a?b#c', { url: 'a?b#c' }],
    ['n://{name}.json', 'n://a.json.json', { name: 'a.json' }],
    ['n://{a}-{b}', 'n://1-2-3', { a: '1', b: '2-3' }],
    ['n://{id}{.format}', 'n://7.md', { id: '7', format: 'md' }],
    ['n://{id}{.format}', 'n://7', { id: '7' }],
    ['n:{/path*}', 'n:/a%2Fb/c', { path: ['a/b', 'c'] }],
    ['n:{/path*}/end', 'n:/a/end', { path: ['a'] }],
    ['n:{;x,y}', 'n:;y;x=1', { x: '1', y: '' }],
    ['n:{?a,ab}{&c*}', 'n:?c=1&ab=x=y&c=2,3&a=', { a: '', ab: 'x=y', c: ['1', '2,3'] }],
    ['n:{?a,b}', 'n:', {}],
    ['n:?a={a}&b={b}', 'n:?a=1/2&b=3', { a: '1/2', b: '3' }],
    ['n:{hash:2}/{hash}', 'n:ab/abcd', { hash: 'abcd' }],
    ['n:é/{a}', 'n:%C3%A9/é', { a: 'é' }],
    ['n:é/{a}', 'n:é/%C3%A9', { a: 'é' }],
  ])('%s matches %s', (template, uri, params) => expect(match(template, uri)).toEqual(params));

  test.each([
    ['n://{id}', 'n://'],
    ['n://{id}', 'n://a/b'],
    ['n://{id}', 'n://a?b'],
    ['n://{id}', 'n://%'],
    ['n://{id}', 'n://%zz'],
    ['n://{id}', 'n://%C3'],
    ['n:{?a}', 'n:?a=%ff'],
    ['n:{?a}', 'n:?b=1'],
    ['n:{?a}', 'n:?a=1&a=2'],
    ['n:{a:2}', 'n:abc'],
    ['n:{a}/{a}', 'n:1/2'],
    ['n:{a}20', 'n:x%20'],
  ])('%s does not match %s', (template, uri) => expect(match(template, uri)).toBeUndefined());

  test('treats the names of Object.prototype as any others', () => {
    const params = match('n:{__proto__*}{?constructor,toString}', 'n:a,b?toString=c')!;
    expect(Object.entries(params)).toEqual([
      ['__proto__', ['a', 'b']],
      ['toString', 'c'],
    ]);
    expect(params.constructor).toBeUndefined();
    expect(expandUriTemplate('n:{?constructor,toString}', {})).toBe('n:');
  });

  test('ends on input that a backtracking matcher would never finish', () => {
    for (const expression of ['{+v}a', '{v}', '{.v}', '{/v*}']) {
      const template = `${expression.repeat(30)}!`;
      for (const unit of ['a', '.', '/']) expect(match(template, unit.repeat(20_000))).toBeUndefined();
    }
    expect(match('{?q:1}', `?${'q=a&'.repeat(50_000)}q=${'a'.repeat(500_000)}`)).toBeUndefined();
  });

  test('has limits', () => {
    expect(() => new UriTemplate('{a}'.repeat(257))).toThrow('more than 256 variables');
    expect(match('notes://{id}', `notes://${'a'.repeat(1e6)}`)?.id).toHaveLength(1e6);
    expect(match('notes://{id}', `notes://${'a'.repeat(6e6)}`)).toBeUndefined();
  });

  test('gives back the values that were expanded', () => {
    const text = fc.string({
      unit: fc.oneof(fc.constantFrom(...'%/?#&=,;+ 2'), fc.string({ unit: 'binary', maxLength: 1 })),
    });
    const list = fc.array(text, { minLength: 1 });
    const values = fc.record(
      { id: text.filter(Boolean), path: list, m: text, q: text, tags: list },
      { requiredKeys: ['id'] },
    );
    const template = new UriTemplate('n://{id}/x{/path*}{;m}{?q,tags*}');
    const roundTrip = (each) => void expect(template.match(expandUriTemplate(template, each))).toEqual(each);
    fc.assert(fc.property(values, roundTrip), seeded);
  });

  test('matches whenever a regular expression for the template does', () => {
    const pieces = {
      a: 'a',
      '/': '/',
      '.': '\\.',
      '{$}': '[^/]+',
      '{+$}': '.+',
      '{/$}': '(/[^/]*)?',
      '{.$}': '(\\.[^/]*)?',
    };
    const templates = fc.array(fc.constantFrom(...Object.keys(pieces)), { maxLength: 5 });
    const agrees = (parts, uri) =>
      !!match(parts.map((part, index) => part.replace('$', `v${index}`)).join(''), uri) ===
      new RegExp(`^${parts.map((part) => pieces[part]).join('')}$`).test(uri);
    fc.assert(fc.property(templates, textOf('a/.', 8), agrees), { ...seeded, numRuns: 5000 });
  });

  test('types its params', () => {
    const folder = mkdtempSync(join(tmpdir(), 'keel-params-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
    writeFileSync(
      join(folder, 'params.mts'),
      `import type { TemplateParams as P } from ${JSON.stringify(path('../../../src/protocol/uri-template.ts'))};
      type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
      const a: Same<P<'n://{id}{?q,tags*}'>, { id: string; q?: string; tags?: string[] }> = true;
      const b: Same<P<'n://{+path}/{x:2,y}{/rest*}'>, { path: string; x: string; y?: string; rest?: string[] }> = true;
      const c: Same<keyof P<'n://fixed'>, never> = true;
      const d: Same<P<string>, Record<string, string | string[]>> = true;`,
    );
    const flags = '--noEmit --strict --allowImportingTsExtensions --module nodenext --lib es2022 params.mts'.split(' ');
    const tsc = path('../../../node_modules/typescript/bin/tsc');
    expect(execFileSync(process.execPath, [tsc, ...flags], { cwd: folder, encoding: 'utf8' })).toBe('');
  });
});

describe('UriRouter', () => {
  const routerOf = (templates) => {
    const router = new UriRouter<number>();
    for (const [index, template] of templates.entries()) router.add(new UriTemplate(template), index);
    return router;
  };

  test('prefers the most literal text, then the first added, among what is accepted', () => {
    const router = routerOf(['n://{+all}', 'n://{a}/x', 'n://{b}/x', 'n://{a}/y']);
    expect(router.match('n://1/x')).toEqual({ value: 1, params: { a: '1' } });
    expect(router.match('n://1/x', (value) => value !== 1)?.value).toBe(2);
    expect(router.match('n://1/z')?.value).toBe(0);
    expect(router.match('m://1/x')).toBeUndefined();
  });

  test.each(['app://a/long/shared/prefix/kind$/{id}', 'app://{tenant}/kind$/{id}', 'app://{+path}.kind$.json'])(
    'tries few of 5,000 templates like %s',
    (shape) => {
      const router = routerOf(Array.from({ length: 5000 }, (_, index) => shape.replace('$', String(index))));
      const tried = vi.spyOn(UriTemplate.prototype, 'match');
      onTestFinished(() => tried.mockRestore());
      expect(router.match(shape.replace('$', '4321').replace(/\{.*?\}/g, 'x'))?.value).toBe(4321);
      expect(tried.mock.calls.length).toBeLessThan(3);
    },
  );

  test('agrees with trying every template, after removals too', () => {
    const template = textOf(['a', 'ab', '/', 'é', '?', '{$}', '{+$}', '{/$}', '{.$}', '{?a}'], 4).map((text) =>
      text.replace(/\$/g, (_, at) => `v${at}`),
    );
    const uris = fc.array(textOf(['a', 'b', '/', '.', 'é', '%C3%A9', '?', '?a=/'], 5), { minLength: 10 });
    const literalLength = (text) => text.replace(/\{.*?\}/g, '').length;
    const agrees = (templates, removals, all) => {
      const router = routerOf(templates);
      const removed = templates.slice(0, removals);
      for (const text of removed) router.remove(text);
      const ranked = [...templates.keys()]
        .filter((index) => !removed.includes(templates[index]))
        .sort((a, b) => literalLength(templates[b]) - literalLength(templates[a]));
      return all.every((uri) => router.match(uri)?.value === ranked.find((index) => match(templates[index], uri)));
    };
    fc.assert(fc.property(fc.array(template, { minLength: 8 }), fc.nat(8), uris, agrees), seeded);
  });
});
