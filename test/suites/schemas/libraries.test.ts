// Compiles and runs each row of the manual's table of schema libraries.
import { readFileSync } from 'node:fs';
import { Client, connectInMemory, Server } from 'mcp-keel';
import { describe, expect, onTestFinished, test } from 'vitest';
import { snippets } from '../../support/snippets.ts';

const rows = [
  ...readFileSync('docs/schemas.md', 'utf8').matchAll(/^\| ([^|]+) \| `(import .*)` \| `(.*)` \| `(.*)` \|$/gm),
].map(([, library, imports, schema, given]) => ({ library, imports, schema, given }));
// The package of Zod 3 itself, beside the copy that Zod 4 carries.
const zod3 = rows.find(({ library }) => library === 'Zod 3')!;
rows.push({ ...zod3, library: 'the package of Zod 3', imports: zod3.imports.replace('zod/v3', 'zod3') });

// zod-to-json-schema takes the types of the package named `zod`, which here is Zod 4. Hence the cast for the older one.
const program = ({ library, imports, schema, given }) => `
${imports};
import { Server, withJsonSchema } from 'mcp-keel';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
export const schema = ${schema};
export const server = new Server({ name: 'library', version: '1' });
server.tool({ name: 'shout', inputSchema: ${library === 'the package of Zod 3' ? given.replace('Schema(schema))', 'Schema(schema as never))') : given} }, (args) => {
  true satisfies Same<typeof args.text, string>;
  // @ts-expect-error: the schema has no such argument
  args.other;
  return args.text.toUpperCase();
});
`;
const code = snippets('schemas', Object.fromEntries(rows.map((row) => [row.library, program(row)])));

test('each library infers the type of its arguments', () => {
  expect(rows.map(({ library }) => library)).toEqual([
    'Zod 4',
    'zod/mini',
    'Zod 3',
    'Valibot',
    'ArkType',
    'TypeBox 1',
    'the package of Zod 3',
  ]);
  expect(code.typeCheck()).toEqual({ status: 0, output: '' });
});

describe.each(rows)('$library', ({ library, given }) => {
  test('is listed as JSON Schema, and checks arguments', async () => {
    const client = await connectInMemory((await code.load(library)).server, new Client({ name: 'test', version: '1' }));
    onTestFinished(() => client.close());
    const { inputSchema } = (await client.listTools()).tools[0];
    expect(inputSchema).toMatchObject({ type: 'object', properties: { text: { type: 'string' } }, required: ['text'] });
    const shout = (text: unknown) => client.callTool({ name: 'shout', arguments: { text } });
    expect((await shout('hi')).content).toEqual([{ type: 'text', text: 'HI' }]);
    expect(await shout(1)).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(/text.*string|text: Invalid/) }],
    });
  });

  if (given !== 'schema') {
    test("without its wrapping, is refused with the manual's line", async () => {
      const { schema } = await code.load(library);
      const server = new Server({ name: 'bare', version: '1' });
      expect(() => server.tool({ name: 'shout', inputSchema: schema }, () => '')).toThrow(`Write ${given}`);
    });
  }
});
