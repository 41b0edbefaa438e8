import type { Ajv2020, CodeKeywordDefinition, KeywordCxt } from 'ajv/dist/2020.js';
import { canonical, findRepeat } from './json.ts';
import type { loadAjv } from './libraries.cjs';
import { breadth, type Meter } from './meter.ts';

/** Our keyword that charges its value, in steps, to the meter. */
export const STEPS = 'steps';
/** Our keyword for an `enum` that is empty or long, or has arrays or objects in it. */
export const MEMBERS = 'members';
/** Our keyword that goes with `unevaluatedItems`. */
export const COUNT_ITEMS = 'countItems';
/** Our keyword that goes with `patternProperties`. */
export const COUNT_PROPERTIES = 'countProperties';

/** The keywords that go over the characters, items or keys of a value. */
const BROAD = /^(m..(Length|Properties)|(add|unev|pattern).*Properties|propertyNames|items|unevaluatedItems|contains)$/;

/** Adds the meter to Ajv, and replaces the keywords in which it is quadratic or departs from the standard. */
export function addKeywords(ajv: Ajv2020, { _, Name }: ReturnType<typeof loadAjv>, meter: Meter): void {
  const external = ({ gen }: KeywordCxt, ref: unknown) => gen.scopeValue('keyword', { ref });

  ajv.addKeyword({
    keyword: STEPS,
    before: '$ref',
    code(cxt) {
      const isBroad = Object.keys(cxt.parentSchema).some((keyword) => BROAD.test(keyword));
      const steps = isBroad ? _`${cxt.schema} + ${external(cxt, breadth)}(${cxt.data})` : cxt.schema;
      cxt.gen.code(_`${external(cxt, meter)}.spend(${steps})`);
    },
  });
  // After a union, Ajv holds `true` for all items and `undefined` for none, but reads either as an index.
  ajv.addKeyword({
    keyword: COUNT_ITEMS,
    type: 'array',
    before: 'unevaluatedItems',
    code({ gen, it }) {
      if (it.items instanceof Name)
        it.items = gen.const('items', _`${it.items} === true ? Infinity : ${it.items} || 0`);
    },
  });
  // Likewise, it would note the properties that match a pattern in `undefined`.
  ajv.addKeyword({
    keyword: COUNT_PROPERTIES,
    type: 'object',
    before: 'patternProperties',
    code({ gen, it }) {
      if (it.props instanceof Name) gen.assign(it.props, _`${it.props} || Object.create(null)`);
    },
  });
  // Ajv keeps an error for each item that does not match, and copies them all at each reference.
  const contains = ajv.getKeyword('contains') as CodeKeywordDefinition;
  ajv.removeKeyword('contains').addKeyword({
    ...contains,
    code(cxt) {
      const subschema = cxt.subschema.bind(cxt);
      cxt.subschema = (...args) => {
        const result = subschema(...args);
        cxt.reset();
        return result;
      };
      contains.code(cxt);
    },
  });
  ajv.removeKeyword('uniqueItems').addKeyword({
    keyword: 'uniqueItems',
    type: 'array',
    error: { message: '', params: ({ params }) => _`{repeat: ${params.repeat}}` },
    code(cxt) {
      if (!cxt.schema) return;
      const repeat = cxt.gen.const('repeat', _`${external(cxt, findRepeat)}(${cxt.data}, ${external(cxt, meter)})`);
      cxt.setParams({ repeat });
      cxt.fail(repeat);
    },
  });

  const define = <Schema, Value>(
    keyword: string,
    make: (schema: Schema) => (value: Value) => boolean,
    type?: 'number',
  ) =>
    ajv.removeKeyword(keyword).addKeyword({
      keyword,
      type,
      error: { message: '', params: ({ schemaCode }) => _`{limit: ${schemaCode}}` },
      code: (cxt) => cxt.pass(_`${external(cxt, make(cxt.schema))}(${cxt.data})`),
    });
  define('multipleOf', (divisor: number) => (value: number) => isMultiple(value, divisor, meter), 'number');
  // Ajv's own comparison goes wrong on a property named `constructor`, and on objects without a prototype.
  define(MEMBERS, (members: unknown[]) => {
    const texts = new Set(members.map(canonical));
    return (value) => {
      const text = canonical(value);
      meter.spend(4 * text.length);
      return texts.has(text);
    };
  });
}

// In binary, 19.99 is no multiple of 0.01.
function isMultiple(value: number, divisor: number, meter: Meter): boolean {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(divisor)) return value % divisor === 0;
  meter.spend(60);
  const [digits, exponent] = decimal(value);
  const [divisorDigits, divisorExponent] = decimal(divisor);
  const scale = BigInt(10) ** BigInt(Math.abs(exponent - divisorExponent));
  return !(exponent > divisorExponent ? (digits * scale) % divisorDigits : digits % (divisorDigits * scale));
}

function decimal(value: number): [digits: bigint, exponent: number] {
  const [whole, fraction = '', exponent] = /(\d)\.?(\d*)e(.*)/.exec(value.toExponential())?.slice(1) ?? [];
  return [BigInt(whole + fraction), Number(exponent) - fraction.length];
}
