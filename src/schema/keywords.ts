import { isObject } from '../jsonrpc/messages.ts';

/** The dialects, by the year of their release so that they can be compared. Draft-07 is from 2018. */
export type Dialect = 2018 | 2019 | 2020;

/** Keywords that hold no schema, and the types of those that do, once a document has been read. */
export interface Keywords {
  $schema?: string;
  $id?: string;
  $anchor?: string;
  $dynamicAnchor?: string;
  $recursiveAnchor?: boolean;
  $ref?: string;
  $dynamicRef?: string;
  $recursiveRef?: string;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  exclusiveMaximum?: number;
  multipleOf?: number;
  minLength?: number;
  maxLength?: number;
  pattern?: string;
  format?: string;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;
  prefixItems?: Subschema[];
  items?: Subschema | Subschema[];
  additionalItems?: Subschema;
  unevaluatedItems?: Subschema;
  contains?: Subschema;
  minContains?: number;
  maxContains?: number;
  minProperties?: number;
  maxProperties?: number;
  required?: string[];
  properties?: Record<string, Subschema>;
  patternProperties?: Record<string, Subschema>;
  additionalProperties?: Subschema;
  unevaluatedProperties?: Subschema;
  propertyNames?: Subschema;
  dependencies?: Record<string, Subschema | string[]>;
  dependentRequired?: Record<string, string[]>;
  dependentSchemas?: Record<string, Subschema>;
  allOf?: Subschema[];
  anyOf?: Subschema[];
  oneOf?: Subschema[];
  not?: Subschema;
  if?: Subschema;
  then?: Subschema;
  else?: Subschema;
}

/** A schema at any depth. */
export type Subschema = Keywords | boolean;

/** What a keyword's value must be. */
export interface Rule {
  readonly expected: string;
  readonly accepts: (value: unknown) => boolean;
  /** Where its subschemas are: the value itself, its members, or either. */
  readonly holds?: 'one' | 'many' | 'either';
  readonly since?: Dialect;
  readonly until?: Dialect;
}

/** The rule of each keyword that affects a verdict. */
export const RULES: ReadonlyMap<string, Rule> = /* @__PURE__ */ listRules();

function listRules(): Map<string, Rule> {
  const rules = new Map<string, Rule>();
  const add = (keywords: string, rule: Rule) => {
    for (const keyword of keywords.split(' ')) rules.set(keyword, rule);
  };
  const types = ['string', 'number', 'integer', 'boolean', 'null', 'object', 'array'];
  const isText = (value: unknown) => typeof value === 'string';
  const isSchema = (value: unknown) => typeof value === 'boolean' || isObject(value);
  const isNames = (value: unknown) => Array.isArray(value) && value.every(isText);
  const isType = (value: unknown) => types.includes(value as string);
  const isList = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;

  const text: Rule = { expected: 'a string', accepts: isText };
  const flag: Rule = { expected: 'a boolean', accepts: (value) => typeof value === 'boolean' };
  const count: Rule = { expected: 'a whole number', accepts: (value) => Number.isInteger(value) && Number(value) >= 0 };
  const schema: Rule = { expected: 'a schema', accepts: isSchema, holds: 'one' };
  const list: Rule = { expected: 'a non-empty array of schemas', accepts: isList, holds: 'many' };
  const map: Rule = { expected: 'an object of schemas', accepts: isObject, holds: 'many' };

  add('$schema $id $ref pattern', text);
  // A format that is no string names no check, and so is no mistake.
  add('format', { expected: 'a string', accepts: () => true });
  add('$anchor', { ...text, since: 2019 });
  add('$dynamicAnchor $dynamicRef', { ...text, since: 2020 });
  add('$recursiveRef', { ...text, since: 2019, until: 2019 });
  add('$recursiveAnchor', { ...flag, since: 2019, until: 2019 });
  add('type', {
    expected: `one or more of ${types.join(', ')}`,
    accepts: (value) => (isList(value) ? value.length <= 7 && value.every(isType) : isType(value)),
  });
  add('const', { expected: 'a value', accepts: () => true });
  add('enum', { expected: 'an array', accepts: Array.isArray });
  add('minimum maximum exclusiveMinimum exclusiveMaximum', { expected: 'a number', accepts: Number.isFinite });
  add('multipleOf', { expected: 'a number above 0', accepts: (value) => typeof value === 'number' && value > 0 });
  add('minLength maxLength minItems maxItems minProperties maxProperties', count);
  add('minContains maxContains', { ...count, since: 2019 });
  add('uniqueItems', flag);
  add('required', { expected: 'an array of strings', accepts: isNames });
  add('dependentRequired', {
    expected: 'an object of arrays of strings',
    accepts: (value) => isObject(value) && Object.values(value).every(isNames),
    since: 2019,
  });
  add('dependencies', {
    expected: 'an object of schemas or of arrays of strings',
    accepts: (value) => isObject(value) && Object.values(value).every((each) => isSchema(each) || isNames(each)),
    holds: 'many',
  });
  add('contains additionalProperties propertyNames not if then else', schema);
  add('unevaluatedItems unevaluatedProperties', { ...schema, since: 2019 });
  add('additionalItems', { ...schema, until: 2019 });
  add('items', { ...schema, accepts: (value) => isSchema(value) || Array.isArray(value), holds: 'either' });
  add('allOf anyOf oneOf', list);
  add('prefixItems', { ...list, accepts: Array.isArray, expected: 'an array of schemas', since: 2020 });
  add('properties patternProperties $defs definitions', map);
  add('dependentSchemas', { ...map, since: 2019 });
  return rules;
}
