import type { SchemaIssue } from '../../../core.ts';
import type { Dialect } from '../dialect.ts';
import { jsonSchemaOf } from '../schemas/json-schema.ts';
import { insidesOf, stepsOf } from '../schemas/schema.ts';
import { ErrorCode, McpError } from '../wire/errors.ts';

function describeIssue(issue: SchemaIssue): string {
  const path = stepsOf(issue).map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return path.length > 0 ? `${issue.message} at ${path.join('').replace(/^\./, '')}` : issue.message;
}

export const V1: Dialect = {
  CodedError: McpError,
  timedOut: () => new McpError(ErrorCode.RequestTimeout, 'Request timed out'),
  connectionClosed: () => new McpError(ErrorCode.ConnectionClosed, 'Connection closed'),
  malformedAnswer: (message) => new Error(message),
  expectsHandshake: true,
  describeIssues: (issues) => issues.map(describeIssue).join('\n'),
  listed: (schema, side) => (insidesOf(schema).shape ? jsonSchemaOf(schema, side, 'draft-7') : undefined),
  execution: { taskSupport: 'forbidden' },
  unknownToolIsResult: true,
  addsTextTwin: false,
  promptArguments: (schema) =>
    Object.entries(insidesOf(schema).shape ?? {}).map(([name, field]) => {
      const insides = insidesOf(field);
      const isOptional = insides._zod ? insides._zod.def.type === 'optional' : insides.isOptional?.();
      return { name, description: insides.description, required: !isOptional };
    }),
  announces: () => true,
  completableIn: (field) => field,
  resourceNotFound: (uri) => new McpError(ErrorCode.InvalidParams, `Resource ${uri} not found`),
  invalidUri: () => new TypeError('Invalid URL'),
};
