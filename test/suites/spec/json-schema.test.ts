import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { validator } from 'mcp-keel';
import { describe, expect, test } from 'vitest';
import { accelerate } from '../../../src/schema/ajv.ts';
import { SchemaDocument } from '../../../src/schema/document.ts';
import { specDir } from './spec-dir.ts';

const dialects = {
  draft7: 'http://json-schema.org/draft-07/schema#',
  'draft2019-09': 'https://json-schema.org/draft/2019-09/schema',
  'draft2020-12': 'https://json-schema.org/draft/2020-12/schema',
};

const groups = Object.entries(dialects).flatMap(([folder, $schema]) =>
  readdirSync(join(specDir, 'json-schema', folder)).flatMap((file) =>
    JSON.parse(readFileSync(join(specDir, 'json-schema', folder, file), 'utf8')).map((group) => ({
      name: `${folder}/${file}: ${group.description}`,
      schema: typeof group.schema === 'boolean' ? group.schema : { $schema, ...group.schema },
      tests: group.tests,
    })),
  ),
);

// The table in the manual is the list of deviations.
const manual = readFileSync(new URL('../../../docs/schemas.md', import.meta.url), 'utf8');
const deviations = () =>
  [...manual.matchAll(/^\| `(\w+\.json)` \| (.+?) \| (.+?) \|$/gm)]
    .flatMap(([, file, description, folders]) =>
      folders.split(', ').map((folder) => `${folder}/${file}: ${description}`.replaceAll('`', '')),
    )
    .sort();

const wrongVerdicts = (group, accepts) =>
  group.tests.filter(({ data, valid }) => accepts(data) !== valid).map((each) => `${group.name}: ${each.description}`);

describe('the validator', () => {
  test.each([false, true])(
    'refuses just the listed schemas, and is right on all others (untrusted: %s)',
    (untrusted) => {
      const refused = [];
      const wrong = [];
      let cases = 0;
      for (const group of groups) {
        let check;
        try {
          check = validator.compile(group.schema, { untrusted });
        } catch (error) {
          expect(error.message).toMatch(/nothing is fetched|the dialect/);
          refused.push(group.name);
          continue;
        }
        cases += group.tests.length;
        wrong.push(...wrongVerdicts(group, (data) => check(data) === undefined));
        for (const { data, valid } of group.tests) {
          if (!valid)
            expect(check(data)?.[0].message, group.name).toMatch(
              /^(?!.*(must satisfy|undefined)).*(must|is not allowed)/,
            );
        }
      }
      expect(wrong).toEqual([]);
      expect(refused.sort()).toEqual(deviations());
      expect(cases).toBeGreaterThan(3000);
    },
  );
});

test('the accelerator is right on every schema that it takes on', () => {
  const taken = groups
    .filter(({ name }) => !deviations().includes(name))
    .map((group) => ({ group, accepts: accelerate(new SchemaDocument(group.schema, false)) }))
    .filter(({ accepts }) => accepts);
  expect(taken.length).toBeGreaterThan(300);
  expect(taken.flatMap(({ group, accepts }) => wrongVerdicts(group, accepts))).toEqual([]);
});
