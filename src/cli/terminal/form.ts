// The fields of a form, and how typed text becomes their values.

import { describeIssues, isObject } from '../../extend.ts';
import { type FormValues, type JsonObject, type JsonSchema, validator } from '../../index.ts';
import { oneLine } from './terminal.ts';

type Value = FormValues[string];

/** One field, ready to be asked. */
export interface Field {
  readonly name: string;
  readonly label: string;
  /** Lines to show first: its description, and its choices. */
  readonly explanation: readonly string[];
  /** Gives neither a value nor a mistake for an optional field that is left empty. */
  read(typed: string): { value?: Value | undefined; mistake?: string };
}

interface Choice {
  readonly value: Value;
  readonly title: string;
}

/** The fields of a form's schema, in order. */
export function fieldsOf(form: JsonSchema): Field[] {
  const required = Array.isArray(form?.required) ? form.required : [];
  return Object.entries(isObject(form?.properties) ? form.properties : {}).map(([name, schema]) =>
    fieldOf(name, isObject(schema) ? schema : {}, required.includes(name)),
  );
}

function fieldOf(name: string, schema: JsonObject, isRequired: boolean): Field {
  const isList = schema.type === 'array';
  const choices = choicesOf(isList && isObject(schema.items) ? schema.items : schema);
  const fallback = (schema.default ?? undefined) as Value | undefined;
  const hints = [
    isList ? 'several, with commas' : schema.type === 'boolean' ? 'y/n' : (schema.format ?? schema.type),
    fallback !== undefined ? `default ${oneLine(fallback)}` : !isRequired && 'optional',
  ].filter((hint) => hint && hint !== 'string');
  return {
    name,
    label: oneLine(schema.title ?? name) + (hints.length > 0 ? ` (${oneLine(hints.join(', '))})` : ''),
    explanation: [
      ...(schema.description ? [oneLine(schema.description)] : []),
      ...choices.map(({ title }, index) => `${index + 1}) ${oneLine(title)}`),
    ],
    read(typed) {
      const text = typed.trim();
      if (text === '')
        return fallback !== undefined || !isRequired ? { value: fallback } : { mistake: 'This one is needed' };
      const parts = isList ? text.split(',').map((part) => part.trim()) : [text];
      const values = parts.map((part) => (choices.length > 0 ? choose(part, choices) : parse(part, schema.type)));
      if (values.includes(undefined)) {
        const wanted =
          choices.length > 0
            ? 'the number or the name of a choice'
            : schema.type === 'boolean'
              ? 'y or n'
              : 'a number, such as 12 or 1.5';
        return { mistake: `Type ${wanted}` };
      }
      const value = (isList ? values : values[0]) as Value;
      const mistake = breach(schema, value);
      return mistake ? { mistake } : { value };
    },
  };
}

function choicesOf({ enum: values, enumNames, oneOf, anyOf }: JsonObject): Choice[] {
  const titles = Array.isArray(enumNames) ? enumNames : [];
  if (Array.isArray(values)) return values.map((value, index) => ({ value, title: oneLine(titles[index] ?? value) }));
  return [oneOf ?? anyOf]
    .flat()
    .filter(isObject)
    .filter((option) => option.const !== undefined)
    .map((option) => ({ value: option.const as Value, title: oneLine(option.title ?? option.const) }));
}

/** Finds a choice by its title, number or value. Titles come first, so "2" picks a choice titled "2", not the second. */
function choose(text: string, choices: readonly Choice[]): Value | undefined {
  const choice =
    choices.find(({ title }) => title === text) ??
    choices.find(({ title }) => title.toLowerCase() === text.toLowerCase()) ??
    choices.find((_, index) => `${index + 1}` === text) ??
    choices.find(({ value }) => `${value}` === text);
  return choice?.value;
}

function parse(text: string, type: unknown): Value | undefined {
  if (type === 'boolean') return /^(?:y|yes|true)$/i.test(text) || (/^(?:n|no|false)$/i.test(text) ? false : undefined);
  if (type !== 'number' && type !== 'integer') return text;
  return /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i.test(text) && Number.isFinite(+text) ? Number(text) : undefined;
}

function breach(schema: JsonObject, value: Value): string | undefined {
  try {
    const issues = validator.compile(schema, { untrusted: true })(value);
    return issues && describeIssues(issues);
  } catch {
    // The server's schema does not compile, so the value is sent unchecked.
    return undefined;
  }
}
