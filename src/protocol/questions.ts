// The rules for elicitation, sampling and roots that go beyond the method table.
import { isObject, type JsonObject } from '../jsonrpc/messages.ts';
import { declares, gate, type Refusal, type Terms, undeclared } from './gate.ts';
import { ELICIT, LIST_ROOTS, METHODS, SAMPLE } from './methods.ts';
import type { Revision } from './revisions.ts';
import { shapeBlock, without } from './shape.ts';
import type { InputRequest, SamplingMessage } from './types/index.ts';

/** The fields of a form, by name. */
export function formFields(params: JsonObject): [string, JsonObject][] {
  const properties = (params.requestedSchema as JsonObject | undefined)?.properties;
  return Object.entries(isObject(properties) ? properties : {}).filter((entry): entry is [string, JsonObject] =>
    isObject(entry[1]),
  );
}

/** Whether a form may have a field: text, a number, a boolean, or several of a list of choices. */
export function isFormField({ type, items }: JsonObject): boolean {
  if (type === 'array') return isObject(items) && Array.isArray(items.enum ?? items.anyOf);
  return type === 'string' || type === 'number' || type === 'integer' || type === 'boolean';
}

/** Whether each message with tool uses is followed by one from the user that has their results and nothing else. */
export function pairsToolUses(messages: readonly SamplingMessage[]): boolean {
  let open: string[] = [];
  for (const { role, content } of messages) {
    const blocks = [content].flat();
    const answered = blocks.flatMap((block) => (block.type === 'tool_result' ? block.toolUseId : []));
    if (open.sort().join() !== answered.sort().join()) return false;
    if (open.length > 0 && (role !== 'user' || blocks.length > open.length)) return false;
    open = blocks.flatMap((block) => (block.type === 'tool_use' ? block.id : []));
  }
  return open.length === 0;
}

/** Like `gate`, but also for the parts of a question that have a capability or a revision of their own. */
export function gateQuestion({ method, params = {} }: InputRequest, terms: Terms): Refusal | undefined {
  const row = METHODS.get(method);
  if (!row?.question) return { reason: 'it is not elicitation, sampling or roots' };
  const { clientCapabilities, revision } = terms;
  const need = (what: string, path: string[]): Refusal | undefined => {
    if (!revision.richInput) return { reason: `this revision has no ${what}` };
    return declares(clientCapabilities, path) ? undefined : undeclared('client', path);
  };
  if (method === SAMPLE && (params.tools ?? params.toolChoice))
    return need('sampling with tools', ['sampling', 'tools']);
  if (method === ELICIT && params.mode === 'url') return need('elicitation by URL', ['elicitation', 'url']);

  const refusal = gate(row, 'server', terms);
  if (refusal || method !== ELICIT) return refusal;
  if (!revision.richInput) {
    const hasMultipleChoice = formFields(params).some(([, field]) => field.type === 'array');
    return hasMultipleChoice ? need('forms with multiple choice', []) : undefined;
  }
  // A bare `elicitation: {}` means forms.
  return clientCapabilities.elicitation?.url ? need('forms', ['elicitation', 'form']) : undefined;
}

/** Fits the params of a question that has passed {@link gateQuestion} to the peer. */
export function shapeQuestion({ method, params = {} }: InputRequest, terms: Terms, newId: () => string): JsonObject {
  const { revision } = terms;
  if (method === LIST_ROOTS) return params;
  const shaped = revision.handshake ? params : without(params, '_meta', 'elicitationId');
  if (method === SAMPLE) {
    if (!revision.richInput) return { ...shaped, messages: singleBlockMessages(params, revision) };
    return terms.clientCapabilities.sampling?.context ? shaped : without(shaped, 'includeContext');
  }
  if (params.mode === 'url')
    return revision.handshake ? { ...shaped, elicitationId: shaped.elicitationId ?? newId() } : shaped;
  if (revision.richInput) return shaped;
  const properties = Object.fromEntries(formFields(params).map(([name, field]) => [name, plainField(field)]));
  const requestedSchema = { ...without(params.requestedSchema as JsonObject, '$schema'), properties };
  return { ...without(shaped, 'mode'), requestedSchema };
}

function singleBlockMessages(params: JsonObject, revision: Revision): JsonObject[] {
  return (params.messages as JsonObject[]).flatMap(({ role, content }) =>
    [content].flat().map((block) => ({ role, content: shapeBlock(block as JsonObject, revision) })),
  );
}

function plainField(field: JsonObject): JsonObject {
  const plain = field.type === 'boolean' ? field : without(field, 'default', 'oneOf');
  const choices = field.oneOf as JsonObject[] | undefined;
  if (!choices) return plain;
  return { ...plain, enum: choices.map((choice) => choice.const), enumNames: choices.map((choice) => choice.title) };
}

/** What is wrong with the shape of an answer, if anything. */
export function answerFault(method: string, answer: unknown): string | undefined {
  if (!isObject(answer)) return 'it must be an object';
  const { action, content, role, roots } = answer;
  if (method === ELICIT) {
    if (content != null && !isObject(content)) return 'content must be an object';
    const known = action === 'accept' || action === 'decline' || action === 'cancel';
    return known ? undefined : 'action must be accept, decline or cancel';
  }
  if (method === SAMPLE) {
    const hasBlocks = [content].flat().every((block) => isObject(block) && typeof block.type === 'string');
    return hasBlocks && typeof role === 'string' ? undefined : 'it needs a role and content blocks';
  }
  const hasRoots = Array.isArray(roots) && roots.every((root) => typeof root?.uri === 'string');
  return hasRoots ? undefined : 'roots must be a list of objects with a uri';
}
