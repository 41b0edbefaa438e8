import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { runInNewContext } from 'node:vm';
import { Ajv } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { build } from 'esbuild';
import fc from 'fast-check';
import { precompiled, validator, withJsonSchema } from 'mcp-keel';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { accelerate } from '../../../src/schema/ajv.ts';
import { SchemaDocument } from '../../../src/schema/document.ts';

const DRAFT_7 = 'http://json-schema.org/draft-07/schema#';
const GAVE_UP = [{ path: [], message: expect.stringContaining('could not be checked safely') }];
const nest = (levels, wrap, core) => Array.from({ length: levels }).reduce((inner) => wrap(inner), core);
const untrusted = (schema) => validator.compile(schema, { untrusted: true });
const { compile } = validator;

describe('the validator', () => {
  test('names the place and the property in each issue', () => {
    const check = compile({
      properties: {
        'a/b': { items: { type: ['string', 'null'] } },
        size: { anyOf: [{ minimum: 1 }, { type: 'null' }] },
        shape: { oneOf: [{ properties: { kind: { const: 'dot' } } }, { required: ['side'] }] },
      },
      required: ['text'],
      additionalProperties: false,
    });
    expect(check({ 'a/b': ['x', 1], size: 0, shape: { kind: 'box' }, extra: 1 })).toEqual([
      { path: [], message: 'must have the property "text"' },
      { path: [], message: 'must not have the property "extra"' },
      { path: ['size'], message: 'must be at least 1, or must be null' },
      { path: ['shape'], message: '"kind" must be "dot", or must have the property "side"' },
      { path: ['a/b', 1], message: 'must be a string or null' },
    ]);
  });

  test.each([
    [{ $schema: 'http://json-schema.org/draft-04/schema#' }, '#/$schema: the dialect'],
    [{ properties: { a: { $ref: '#/$defs/gone' } } }, '#/properties/a: the $ref "#/$defs/gone"'],
    [{ $ref: '#/constructor' }, '#: the $ref'],
    [{ $ref: 'https://example.com/a.json' }, 'nothing is fetched'],
    [{ $ref: '#/%' }, 'malformed percent-escape'],
    [{ $ref: 'a', $defs: { x: { $id: 'a' }, y: { $id: 'a', type: 'null' } } }, 'more than one schema'],
    [{ allOf: [{ $ref: '#' }] }, 'without end'],
    [{ items: { pattern: '(' } }, '#/items/pattern: the pattern "("'],
    [{ patternProperties: { '\\Aa': {} } }, '#/patternProperties: the pattern'],
    [{ properties: { a: { type: 'text' } } }, '#/properties/a/type: must be one or more of string'],
    [{ properties: { a: 'string' } }, '#/properties/a: must be a schema'],
    [{ required: true }, '#/required: must be an array of strings'],
    [{ minLength: -1 }, '#/minLength'],
    [{ items: [{}] }, 'use "prefixItems"'],
    [undefined, '#: must be a schema'],
  ])('refuses %j at once', (schema, message) => expect(() => compile(schema)).toThrow(message));

  test('ignores formats and unknown keywords, and changes nothing', () => {
    const a = { type: 'string', format: 'email', default: 'x', nullable: true, 'x-other': { type: 7 } };
    const check = compile({ $async: true, properties: { a } });
    expect(check(Object.freeze({}))).toBeUndefined();
    expect(check({ a: 'no address' })).toBeUndefined();
    expect(check({ a: null })).toHaveLength(1);
  });

  test('checks the formats that it is given, and no others', () => {
    const formats = { date: /^\d{4}-\d\d-\d\d$/g, even: (text: string) => text.length % 2 === 0 };
    const schema = { properties: { a: { format: 'date' }, b: { format: 'even' }, c: { format: 'toString' } } };
    for (const _ of [1, 2]) expect(compile(schema, { formats })({ a: '2026-01-02', b: 7, c: 'x' })).toBeUndefined();
    expect(compile(schema, { formats })({ a: 'today', b: 'x' })).toEqual([
      { path: ['a'], message: 'must have the format "date"' },
      { path: ['b'], message: 'must have the format "even"' },
    ]);
    expect(compile(schema)({ a: 'today' })).toBeUndefined();
  });

  test('reads values as JSON would write them', () => {
    expect(compile({ multipleOf: 0.01 })(19.99)).toBeUndefined();
    expect(compile({ multipleOf: 0.01 })(19.999)).toHaveLength(1);
    expect(compile({ additionalProperties: false })({ a: undefined })).toBeUndefined();
    expect(compile({ required: ['a'] })({ a: undefined })).toHaveLength(1);
    expect(compile({ type: 'number' })(Number.NaN)).toHaveLength(1);
  });

  test('follows a pointer into any part of the schema, and keeps each $id to its own schema', () => {
    const typed = (type) => compile({ $id: 'urn:same', $ref: 'urn:same#/parts/a', parts: { a: { type } } });
    const [text, number] = [typed('string'), typed('number')];
    expect([text('a'), number(1), text(1)?.length]).toEqual([undefined, undefined, 1]);
    expect(() => compile({ $ref: 'urn:same' })).toThrow('not in this schema');
    expect(compile({ $schema: DRAFT_7, items: [{ type: 'string' }] })([1])).toHaveLength(1);
  });

  test.each(['__proto__', 'constructor', 'toString'])('treats %s as any other name', (name) => {
    const check = compile({ properties: { [name]: { type: 'string' } }, required: [name] });
    expect(check({ [name]: 'a' })).toBeUndefined();
    expect(check({ [name]: 1 })).toEqual([{ path: [name], message: 'must be a string' }]);
    expect(check({})).toEqual([{ path: [], message: `must have the property "${name}"` }]);
    expect(compile({ additionalProperties: false })({ [name]: 1 })).toHaveLength(1);
  });

  test.each([
    [{ prefixItems: [{ type: 'null' }], contains: true }, [null], []],
    [{ prefixItems: [true, true, { type: 'null' }], uniqueItems: true }, [1, 2], [1, 1]],
    [{ required: [''] }, { '': 1 }, {}],
    [{ const: { constructor: {} } }, { constructor: {} }, { constructor: [] }],
    [{ enum: [{ a: 1 }] }, Object.assign(Object.create(null), { a: 1 }), {}],
    [{ pattern: '^{[\\w-.]\\_}$' }, '{-_}', '{!_}'],
    [
      {
        anyOf: [{ properties: { b: false } }, true],
        patternProperties: { a: true },
        unevaluatedProperties: { const: 1 },
      },
      { a: 2, b: 1 },
      { b: 2 },
    ],
    [
      { items: { anyOf: [{ properties: { a: { const: 1 } } }, true], unevaluatedProperties: false } },
      [{ a: 1 }],
      [{ a: 1 }, { a: 2 }],
    ],
    [
      { properties: { ...new Array(100).fill({ type: 'null' }) }, additionalProperties: false },
      { 99: null },
      { 99: 1 },
    ],
  ])('is right in the corners (%#)', (schema, good, bad) => {
    expect(compile(schema)(good)).toBeUndefined();
    expect(compile(schema)(bad)?.[0].message).toContain('must');
  });

  test('shares a check between equal schemas, and is deaf to later changes', () => {
    const schema = { type: 'string', title: 'shared' };
    const check = compile(schema);
    expect(compile({ ...schema })).toBe(check);
    expect(compile(schema, { untrusted: true })).not.toBe(check);
    schema.type = 'number';
    expect([check('a'), compile(schema)(1)]).toEqual([undefined, undefined]);
  });
});

describe('a hostile value', () => {
  test('cannot make uniqueItems quadratic', () => {
    const items = Array.from({ length: 50_000 }, (_, id) => ({ id, a: 1 }));
    expect(compile({ uniqueItems: true })([...items, { a: 1, id: 7 }])?.[0].message).toContain('items 7 and 50000');
  });

  test('gets few issues, and short ones', () => {
    const check = compile({ items: { type: 'string' } });
    expect(check(new Array(200).fill(0))).toHaveLength(10);
    expect(check([0, ...new Array(200_000).fill('a'), 0])).toEqual([{ path: [0], message: 'must be a string' }]);
    expect(compile({ additionalProperties: false })({ ['k'.repeat(1e5)]: 1 })?.[0].message.length).toBeLessThan(300);
  });

  test('cannot pile up errors under contains', () => {
    const check = compile({ contains: { $ref: '#/$defs/text' }, $defs: { text: { type: 'string' } } });
    expect(check([...new Array(50_000).fill(0), 'a'])).toBeUndefined();
  });

  test('cannot make recursive alternatives exponential', () => {
    const kind = (name) => ({ properties: { child: { $ref: '#' }, kind: { const: name } } });
    for (const closed of [{}, { unevaluatedProperties: false }]) {
      const check = compile({ oneOf: [kind('a'), kind('b')], ...closed });
      const tree = (leaf) => nest(100, (child) => ({ child, kind: 'b' }), { kind: leaf });
      expect(check(tree('a'))).toBeUndefined();
      expect(check(tree('c'))?.[0].message).toContain('must');
    }
  });

  test('is checked to a great depth, and refused when the stack would run out', () => {
    const check = compile({ anyOf: [{ type: 'null' }, { type: 'object', properties: { a: { $ref: '#' } } }] });
    expect(check(nest(512, (a) => ({ a }), null))).toBeUndefined();
    expect(check(nest(50_000, (a) => ({ a }), null))).toEqual(GAVE_UP);
  });
});

describe('a hostile text', () => {
  test('may be too long for the built-in engine', () => {
    expect(compile({ pattern: '^.*$' })('€'.repeat(1e7))).toBeUndefined();
  });

  test('cannot make a trusted pattern backtrack', () => {
    expect(compile({ pattern: '^(a+)+$' })(`${'a'.repeat(10_000)}!`)?.[0].message).toContain('must match the pattern');
    expect(compile({ pattern: '^(a|b)\\1$' })('bb')).toBeUndefined();
  });
});

describe('an untrusted schema', () => {
  test.each([
    ['long', { description: 'a'.repeat(2 ** 20) }, 'characters long'],
    ['deep', nest(200, (items) => ({ items }), {}), '128 levels'],
    ['deeper than the stack', nest(50_000, (items) => ({ items }), {}), 'nested too deeply'],
    ['wide', { allOf: new Array(20_001).fill(true) }, '20000 subschemas'],
  ])('is refused when it is %s', (_, schema, message) => expect(() => untrusted(schema)).toThrow(message));

  test('gives up on exponential references, even under "not"', () => {
    const twice = (level) => ({ allOf: [{ $ref: `#/$defs/${level + 1}` }, { $ref: `#/$defs/${level + 1}` }] });
    const $defs = { ...Array.from({ length: 60 }, (_, level) => twice(level)), 60: true };
    expect(untrusted({ $defs, $ref: '#/$defs/0' })('a')).toEqual(GAVE_UP);
    expect(untrusted({ $defs, not: { $ref: '#/$defs/0' } })('a')).toEqual(GAVE_UP);
  });

  test('takes large ordinary values: a long list under a wide union, and a file as Base64', () => {
    const variant = (_, index) => z.strictObject({ kind: z.literal(`k${index}`), at: z.number() });
    const events = z.toJSONSchema(z.array(z.discriminatedUnion('kind', Array.from({ length: 100 }, variant) as any)));
    expect(
      untrusted(events)(Array.from({ length: 60_000 }, (_, at) => ({ kind: `k${at % 100}`, at }))),
    ).toBeUndefined();
    expect(untrusted(z.toJSONSchema(z.base64()))('QUJD'.repeat(1e6))).toBeUndefined();
  });

  test('gives up on going over one long text many times', () => {
    expect(untrusted({ allOf: new Array(1000).fill({ minLength: 99_999 }) })('a'.repeat(1e5))).toEqual(GAVE_UP);
  });
});

describe('an untrusted pattern', () => {
  test.each([
    ['(a*)\\1', 'cannot be checked safely'],
    ['(((){999}){999}){999}', 'too large'],
    ['('.repeat(99) + ')'.repeat(99), 'too large'],
  ])('is refused when it cannot be bounded (%#)', (pattern, message) =>
    expect(() => untrusted({ pattern })).toThrow(message),
  );

  test('has backtracking patterns enforced', () => {
    const text = 'a'.repeat(5000);
    expect(untrusted({ pattern: '^(a+)+$' })(text)).toBeUndefined();
    expect(untrusted({ pattern: '^a*a*a*a*a*a*$' })(`${text}!`)?.[0].message).toContain('must match the pattern');
    expect(untrusted({ patternProperties: { '(a|a)*b': false } })({ [text]: 1 })).toBeUndefined();
    expect(untrusted({ pattern: '^((?=(?:(?=.*$).)*$).)*$' })(text)).toEqual(GAVE_UP);
  });

  test('may hold the patterns that libraries write, and null for an absent keyword', () => {
    const good = {
      email: 'a.b@example.com',
      id: '123e4567-e89b-42d3-a456-426614174000',
      at: '2024-02-29T10:00:00Z',
      ip: '::1',
    };
    const check = untrusted(
      z.toJSONSchema(z.object({ email: z.email(), id: z.uuid(), at: z.iso.datetime(), ip: z.ipv6() })),
    );
    expect(check(good)).toBeUndefined();
    expect(check({ email: 'a..b@example.com', id: '1', at: '2023-02-29T10:00:00Z', ip: ':::' })).toHaveLength(4);
    expect(untrusted({ required: null, pattern: '^[\\w-.]+\\_$' })('a-b._')).toBeUndefined();
    expect(untrusted({ pattern: '^[A-Za-z0-9+/]*={0,2}$' })('QUJD'.repeat(1e6))).toBeUndefined();
  });

  test('matches patterns as the built-in engine does', () => {
    const quantifier = fc.constantFrom('', '', '', '*', '+', '?', '*?', '{2}', '{0,2}', '{1,}');
    const atom = fc.constantFrom(...'ab.😀', '[ab]', '[^a]', '[\\]|(]', '\\w', '\\x61', '\\p{L}', '\\ud83d\\ude00');
    const { pattern } = fc.letrec((tie) => ({
      part: fc.oneof(
        { maxDepth: 3 },
        fc.tuple(atom, quantifier),
        fc.tuple(fc.constantFrom('^', '$', '|', '\\b')),
        fc.tuple(fc.constantFrom('(', '(?:'), tie('pattern'), fc.constant(')'), quantifier),
        fc.tuple(fc.constantFrom('(?=', '(?!', '(?<=', '(?<!'), tie('pattern'), fc.constant(')')),
      ),
      pattern: fc.array(tie('part'), { minLength: 1, maxLength: 3 }).map((parts) => parts.flat().join('')),
    }));
    const texts = fc.array(fc.string({ unit: fc.constantFrom(...'aab ]\n😀'), maxLength: 5 }), { minLength: 8 });
    const agrees = (source, all) => {
      // V8 also tries an empty match inside a surrogate pair, unless it is told where to start.
      const regex = new RegExp(`^[^]*?(?:${source})`, 'u');
      return all.every((text) => !untrusted({ pattern: source })(text) === regex.test(text));
    };
    fc.assert(fc.property(pattern, texts, agrees), { seed: 262, numRuns: 500 });
  });
});

test('the checker agrees with Ajv, and so does the accelerator', () => {
  const name = fc.constantFrom('a', 'b', 'c');
  const scalar = fc.constantFrom(null, true, 0, 1, 1.5, '', 'a', 'ab', '😀');
  const type = fc.constantFrom('string', 'number', 'integer', 'object', 'array', 'null', ['string', 'integer']);
  const { schema, value } = fc.letrec((tie) => {
    const inner = fc.oneof({ maxDepth: 2 }, fc.oneof(fc.boolean(), fc.record({ type })), tie('schema'));
    const list = fc.array(inner, { minLength: 1, maxLength: 2 });
    const keywords = {
      ...{
        type,
        const: scalar,
        enum: fc.array(scalar, { minLength: 1 }),
        minimum: fc.nat(1),
        maxLength: fc.nat(1),
        minItems: fc.nat(2),
      },
      ...{ pattern: fc.constantFrom('^a', 'b|^$'), required: fc.array(name, { maxLength: 2 }), items: inner },
      ...{ properties: fc.dictionary(name, inner, { maxKeys: 2 }), additionalProperties: inner, propertyNames: inner },
      ...{
        not: inner,
        if: inner,
        else: inner,
        contains: inner,
        uniqueItems: fc.boolean(),
      },
      ...{ anyOf: list, oneOf: list, allOf: list },
    };
    const entry = fc.oneof(...Object.entries(keywords).map(([key, each]) => fc.tuple(fc.constant(key), each)));
    const few = { maxLength: 2, maxKeys: 2 };
    return {
      schema: fc.array(entry, { minLength: 1, maxLength: 3 }).map(Object.fromEntries),
      value: fc.oneof({ maxDepth: 2 }, scalar, fc.array(tie('value'), few), fc.dictionary(name, tie('value'), few)),
    };
  });
  const ajv = new Ajv2020({ strict: false, validateSchema: false });
  const agrees = (each, values) => {
    const [oracle, quick] = [ajv.compile(each), accelerate(new SchemaDocument(structuredClone(each), false))];
    const parsed = JSON.parse(JSON.stringify(values));
    return parsed.every((data) => !compile(each)(data) === oracle(data) && (quick ?? oracle)(data) === oracle(data));
  };
  fc.assert(fc.property(schema, fc.array(value, { minLength: 20 }), agrees), { seed: 2020, numRuns: 300 });
});

describe('in a program', () => {
  const root = fileURLToPath(new URL('../../..', import.meta.url));
  const bundle = (entry, code, options) =>
    build({
      stdin: { contents: `import { validator } from './${entry}'; ${code}`, resolveDir: root },
      bundle: true,
      // Code splitting leaves bare imports of chunks. esbuild is silent about them under node_modules.
      logOverride: { 'ignored-bare-import': 'silent' },
      ...options,
    });

  async function node(args, cwd = root) {
    const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { cwd });
    expect(stderr).toBe('');
    return JSON.parse(stdout);
  }

  // Outside the checkout, so that a package missing from the bundle is not found.
  async function runBundled(entry, code, format, ...flags) {
    const folder = mkdtempSync(join(tmpdir(), 'keel-schema-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const outfile = join(folder, format === 'esm' ? 'main.mjs' : 'main.cjs');
    expect((await bundle(entry, code, { platform: 'node', format, outfile })).warnings).toEqual([]);
    return node([...flags, outfile], folder);
  }

  const NO_CODE = '--disallow-code-generation-from-strings';
  // Code that Ajv generated shows as "eval at" in the stack of a getter.
  const hotCheck = `
    const schema = { properties: { a: { format: 'unheard-of' }, b: { pattern: '^y' }, c: { items: { type: 'null' } } } };
    const check = validator.compile(schema, { parsed: true });
    const isGenerated = () => {
      let stack;
      check({ get b() { stack ??= new Error().stack; return 'y'; } });
      return stack.includes('eval at');
    };
    const cold = isGenerated();
    const c = new Array(100_000).fill(null);
    for (let count = 0; count < 40; count++) check({ c });
    const result = JSON.stringify({ generated: [cold, isGenerated()], issues: check({ b: 'x' }) });`;
  const issues = [{ path: ['b'], message: 'must match the pattern "^y"' }];

  test.each([
    ['dist/index.js', 'esm', []],
    ['dist/index.js', 'cjs', []],
    ['dist/index.js', 'esm', [NO_CODE]],
  ])('a bundle of %s for Node (%s %s) turns to Ajv once a schema is hot, if it may', async (entry, format, flags) => {
    const result = await runBundled(entry, `${hotCheck} console.log(result);`, format, ...flags);
    expect(result).toEqual({ generated: [false, flags.length === 0], issues });
  });

  test.each(['neutral', 'browser'] as const)(
    'a %s bundle holds no Ajv, and needs no global of any runtime',
    async (platform) => {
      const contents = `import { validator } from 'mcp-keel'; ${hotCheck} report(result);`;
      const { outputFiles, metafile } = await build({
        stdin: { contents, resolveDir: root },
        bundle: true,
        platform,
        format: 'iife',
        write: false,
        metafile: true,
      });
      const reported: string[] = [];
      runInNewContext(
        outputFiles[0].text,
        { report: (text) => reported.push(text), console: undefined },
        { contextCodeGeneration: { strings: false } },
      );
      expect(JSON.parse(reported[0])).toEqual({ generated: [false, false], issues });
      expect(Object.keys(metafile.inputs).join()).not.toContain('node_modules');
    },
  );

  test('the heap stays flat under changing schemas', async () => {
    const code = `
      let count = 0;
      const heapAfter = (total) => {
        for (; count < total; count++) validator.compile({ $id: 'urn:' + count, properties: { a: { const: count } } })({ a: count });
        gc();
        return process.memoryUsage().heapUsed;
      };
      console.log(-heapAfter(1000) + heapAfter(3000));`;
    expect(await runBundled('dist/index.js', code, 'esm', '--expose-gc')).toBeLessThan(8e6);
  });
});

describe('Standard Schema adapters', () => {
  test('precompiled reports the errors of an Ajv function in our form', () => {
    const item = { type: 'object', required: ['id'], additionalProperties: false };
    const schema = { type: 'object', properties: { 'a/b': { type: 'array', items: item } } };
    const standard = precompiled(schema, new Ajv({ allErrors: true, strict: false }).compile(schema))['~standard'];
    expect(standard.jsonSchema?.input({ target: 'draft-2020-12' })).toBe(schema);
    expect(standard.validate({})).toEqual({ value: {} });
    const value = { 'a/b': [{ extra: 1 }] };
    expect(standard.validate(value)).toEqual({ issues: compile(schema)(value) });
    expect(() => precompiled({}, new Ajv().compile({ $async: true }))).toThrow('synchronous');
  });

  test('withJsonSchema keeps the checks and transforms of the library', () => {
    const standard = withJsonSchema(z.string().trim(), { type: 'string', title: 'Mine' })['~standard'];
    expect(standard.validate(' a ')).toEqual({ value: 'a' });
    expect(standard.validate(1)).toHaveProperty('issues');
    expect(standard.jsonSchema?.output({ target: 'draft-07' })).toEqual({ type: 'string', title: 'Mine' });
  });
});
