// What the SDK checks in a client's answer before a handler sees it.
import type { Formats, JsonObject, JsonSchema, ListRootsResult } from '../../../core.ts';
import { answerFault, describeIssues, quote } from '../../../extend.ts';
import { validator } from '../../../index.ts';

/** A server's own check of the answers to its forms. */
export interface FormValidator {
  getValidator(schema: never): (input: unknown) => { valid: boolean; errorMessage?: string | undefined };
}

const QUESTIONS = ['elicitation/create', 'sampling/createMessage', 'roots/list'];
const TIME = /^[t ](?:[01]\d|2[0-3]):[0-5]\d:(?:[0-5]\d|60)(?:\.\d+)?(?:z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)$/i;
const EMAIL = /^[\w!#$%&'*+/=?^`{|}~.-]+@[a-z\d-]+\.[a-z\d.-]+$/i;

function isDate(text: string): boolean {
  // `Date` takes the 30th of February for a day in March.
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;
}

/** The four formats that a form's field may have. */
const FORMATS: Formats = {
  date: isDate,
  'date-time': (text) => isDate(text.slice(0, 10)) && TIME.test(text.slice(10)),
  email: (text) => EMAIL.test(text) && !/(?:^|[.@])[.@]|\.$/.test(text),
  uri: (text) => /^[!-~]+$/.test(text) && URL.canParse(text),
};

function isFieldValue(value: unknown): boolean {
  return Array.isArray(value)
    ? value.every((choice) => typeof choice === 'string')
    : ['string', 'number', 'boolean'].includes(typeof value);
}

/** What is wrong with the shape of an answer, if it is to one of the protocol's questions. */
export function shapeFault(method: string, answer: JsonObject): string | undefined {
  if (!QUESTIONS.includes(method)) return undefined;
  const fault = answerFault(method, answer);
  if (fault || method === 'sampling/createMessage') return fault;
  if (method === 'roots/list') {
    const stray = (answer as ListRootsResult).roots.find(({ uri }) => !uri.startsWith('file://'));
    return stray && `the root ${quote(stray.uri)} does not start with file://`;
  }
  const stray = Object.entries(answer.content ?? {}).find(([, value]) => !isFieldValue(value));
  return stray && `the field ${quote(stray[0])} must be a string, a number, a boolean or a list of strings`;
}

/** How the content of an accepted form fails its schema, if it does. */
export function formFault(schema: JsonSchema, content: unknown, own: FormValidator | undefined): string | undefined {
  if (own) {
    const { valid, errorMessage } = own.getValidator(schema as never)(content);
    return valid ? undefined : (errorMessage ?? 'jsonSchemaValidator refused it');
  }
  const issues = validator.compile(schema, { formats: FORMATS })(content);
  return issues && describeIssues(issues);
}
