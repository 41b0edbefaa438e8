import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { validator } from 'mcp-keel';
import { describe, expect, test } from 'vitest';
import { validator as edgeValidator } from '../../../src/index.edge.ts';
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
const deviations = (kind) =>
  [...manual.matchAll(/^\| `(\w+\.json)` \| (.+?) \| (.+?) \| (.+?) \|$/gm)]
    .filter((row) => row[4] !== 'Pattern' || kind === 'untrusted edge')
    .flatMap(([, file, description, folders, reason]) =>
      folders.split(', ').map((folder) => `${folder}/${file}: ${description} (${reason})`.replaceAll('`', '')),
    )
    .sort();
const reasons = { Outside: /nothing is fetched|the dialect/, Contains: /"contains"/, Pattern: /the pattern/ };

const wrongVerdicts = (group, accepts) =>
  group.tests.filter(({ data, valid }) => accepts(data) !== valid).map((each) => `${group.name}: ${each.description}`);

describe.each([
  ['default', validator],
  ['edge', edgeValidator],
])('the %s validator', (name, validator) => {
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
          const reason = Object.keys(reasons).find((key) => reasons[key].test(error.message));
          refused.push(`${group.name} (${reason})`);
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
      expect(refused.sort()).toEqual(deviations(untrusted ? `untrusted ${name}` : name));
      expect(cases).toBeGreaterThan(3000);
    },
  );
});
