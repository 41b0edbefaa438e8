import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expandUriTemplate, UriTemplate } from 'mcp-keel';
import { expect, test } from 'vitest';
import { specDir } from './spec-dir.ts';

const load = (file) =>
  Object.values<any>(JSON.parse(readFileSync(join(specDir, 'uri-templates', `${file}.json`), 'utf8'))).flatMap(
    ({ variables, testcases }) =>
      testcases.map(([template, expected]) => ({ template, variables, uris: [expected].flat() })),
  );
const cases = ['spec-examples', 'spec-examples-by-section', 'extended-tests'].flatMap(load);

test.each(cases)('expands $template', ({ template, variables, uris }) => {
  expect(uris).toContain(expandUriTemplate(template, variables));
});

test.each(load('negative-tests'))('refuses $template', ({ template, variables }) => {
  expect(() => expandUriTemplate(template, variables)).toThrow(/URI template/);
});

// A match yields strings and lists, so it is not defined for maps, nor for a required variable with no text.
const matchable = cases.filter(({ template, variables }) => {
  const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
  const required = [...template.matchAll(/\{\+?([\w%][\w%.]*)/g)].map(([, name]) => variables[name]);
  const used = new UriTemplate(template).variables.map((name) => variables[name]);
  return !used.some(isMap) && required.every((value) => String(value ?? '') !== '');
});

test('most cases have a match', () => {
  expect(matchable.length).toBeGreaterThan(cases.length * 0.7);
});

test.each(matchable)('matches $template', ({ template, uris }) => {
  for (const uri of uris) {
    const params = new UriTemplate(template).match(uri);
    expect(params).toBeDefined();
    // A list that is not exploded comes back as one string, so its commas are escaped the second time round.
    expect(decodeURIComponent(expandUriTemplate(template, params!))).toBe(decodeURIComponent(uri));
  }
});
