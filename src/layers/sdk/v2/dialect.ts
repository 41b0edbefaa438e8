import type { JsonObject, SchemaIssue } from '../../../core.ts';
import type { Dialect } from '../dialect.ts';
import { isCompletable } from '../schemas/completable.ts';
import { jsonSchemaOf } from '../schemas/json-schema.ts';
import { insidesOf, stepsOf } from '../schemas/schema.ts';
import { ErrorCode, ProtocolError } from '../wire/errors.ts';
import { errorClasses, sdkError } from './error-classes.ts';

function describeIssue(issue: SchemaIssue): string {
  const path = stepsOf(issue).map(String).join('.');
  return path ? `${path}: ${issue.message}` : issue.message;
}

export const V2: Dialect = {
  get CodedError() {
    return errorClasses.ProtocolError;
  },
  timedOut: () => sdkError('REQUEST_TIMEOUT', 'Request timed out'),
  connectionClosed: () => sdkError('CONNECTION_CLOSED', 'Connection closed'),
  malformedAnswer: (message) => sdkError('INVALID_RESULT', message),
  expectsHandshake: false,
  describeIssues: (issues) => issues.map(describeIssue).join(', '),
  listed: (schema, side) => jsonSchemaOf(schema, side, 'draft-2020-12'),
  execution: undefined,
  unknownToolIsResult: false,
  addsTextTwin: true,
  async promptArguments(schema) {
    const { properties = {}, required = [] } = await jsonSchemaOf(schema, 'input', 'draft-2020-12');
    return Object.entries(properties as Record<string, JsonObject>).map(([name, { description }]) => ({
      name,
      description: description as string | undefined,
      required: (required as string[]).includes(name),
    }));
  },
  announces: (declared) => declared?.listChanged ?? true,
  completableIn: (field) => (isCompletable(field) ? field : insidesOf(field)._zod?.def.innerType),
  resourceNotFound: (uri) => new ProtocolError(ErrorCode.InvalidParams, `Resource not found: ${uri}`, { uri }),
  invalidUri: (uri) =>
    new ProtocolError(ErrorCode.InvalidParams, `Resource URI ${uri} is invalid`, { uri, reason: 'invalid_uri' }),
};
