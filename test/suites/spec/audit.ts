import { REVISIONS, type Side } from 'mcp-keel';
import { hasHandshake } from 'mcp-keel/extend';
import type { Recorded } from 'mcp-keel/testing';
import { official } from './official-schema.ts';

const STATED = 'io.modelcontextprotocol/protocolVersion';
const known = (revision: any) => (REVISIONS.includes(revision) ? (revision as string) : undefined);

/** Holds what we emit to the official schemas: each part to its own definition, since the unions match almost anything. */
export class Audit {
  readonly faults: string[] = [];
  /** The definitions that something was checked against, as "revision name". */
  readonly used = new Set<string>();
  /** The requests so far, by sender and id. */
  readonly #requests = new Map<string, { method: string; revision: string }>();
  /** The method of the latest question under each key. */
  readonly #questions = new Map<string, string>();
  #label = '';

  /** Checks the messages of `roles`. `revision` holds until a handshake settles another, or a request states its own. */
  exchange(exchange: readonly Recorded[], revision: string, roles: Side[] = ['client', 'server']): this {
    for (const { from, text } of exchange) {
      const isOurs = roles.includes(from);
      const parsed = isOurs ? JSON.parse(text) : parseLoosely(text);
      this.#label = `${from} ${text.slice(0, 200)}`;
      if (isOurs && Array.isArray(parsed) && !official[revision].definitions.JSONRPCBatchResponse)
        this.#fail('a batch');
      for (const message of [parsed ?? []].flat()) {
        const request = message?.method ? undefined : this.#requests.get(`${from === 'server'} ${message?.id}`);
        if (request?.method === 'initialize') revision = known(message.result?.protocolVersion) ?? revision;
        const own = known(message?.params?._meta?.[STATED] ?? message?.params?.protocolVersion);
        const spoken = own ?? (request && !hasHandshake(request.revision) ? request.revision : revision);
        if (message?.method) this.#requests.set(`${from === 'client'} ${message.id}`, { ...message, revision: spoken });
        for (const [key, { method }] of entriesOf(message?.result?.inputRequests)) this.#questions.set(key, method);
        if (!isOurs) continue;
        if (message.method) this.#request(message, spoken, from);
        else if (message.error) this.#error(message, spoken);
        else this.#result(message, spoken, request?.method);
      }
    }
    return this;
  }

  #request(message: any, revision: string, from: Side): void {
    const kind = 'id' in message ? 'Request' : 'Notification';
    this.#check(revision, message, (schema) => [schema.nameOf(message.method), `JSONRPC${kind}`]);
    // The union says who may send it.
    this.#fail(...official[revision].faults(`${from === 'client' ? 'Client' : 'Server'}${kind}`, message));
    for (const [key, answer] of entriesOf(message.params?.inputResponses)) {
      this.#check(revision, answer, (schema) => [schema.resultOf(this.#questions.get(key)!)]);
    }
  }

  #result(message: any, revision: string, method: string | undefined): void {
    const { result } = message;
    const needsInput = result.resultType === 'input_required';
    if (!method) this.#fail('it answers no request');
    this.#fail(...official[revision].faults('JSONRPCResponse', message));
    this.#check(revision, result, (schema) => [
      needsInput ? 'InputRequiredResult' : schema.resultOf(method!),
      'Result',
    ]);
    if (!hasHandshake(revision) && !needsInput && result.resultType !== 'complete') this.#fail('its resultType');
    if (needsInput && !result.inputRequests && !result.requestState) this.#fail('it neither asks nor has state');
    for (const [, question] of entriesOf(result.inputRequests)) {
      this.#check(revision, question, (schema) => [schema.nameOf(question.method)]);
    }
  }

  #error(message: any, revision: string): void {
    const { definitions } = official[revision];
    const { code } = message.error;
    // JSON-RPC has null for an id that could not be read. The older schemas forget that; the newer leave it out.
    if (definitions.JSONRPCError) this.#check(revision, { ...message, id: message.id ?? 0 }, () => ['JSONRPCError']);
    else this.#check(revision, message, () => ['JSONRPCErrorResponse']);
    const name = Object.keys(definitions).find(
      (each) => each.endsWith('Error') && JSON.stringify(definitions[each]).includes(`"const":${code}`),
    );
    if (name) this.#check(revision, definitions[name].properties.error ? message : message.error, () => [name]);
    else if (!hasHandshake(revision) && code >= -32768 && code <= -32000) this.#fail(`the code ${code} is reserved`);
  }

  /** `namesIn` gives the value's own definition first. A member that only other revisions name there is a fault. */
  #check(
    revision: string,
    value: unknown,
    namesIn: (schema: (typeof official)[string]) => (string | undefined)[],
  ): void {
    const namesOf = (each: string) => namesIn(official[each]).map((name) => name ?? 'definition for this method');
    const names = namesOf(revision);
    for (const name of names) this.#fail(...official[revision].faults(name, value));
    this.used.add(`${revision} ${names[0]}`);
    const own = official[revision].declared(names, value);
    const foreign = REVISIONS.flatMap((other) => [...official[other].declared(namesOf(other), value)]);
    for (const path of new Set(foreign)) {
      if (!own.has(path)) this.#fail(`${path} is no field of ${names[0]} in ${revision}`);
    }
  }

  #fail(...faults: string[]): void {
    this.faults.push(...faults.map((fault) => `${fault}, in: ${this.#label}`));
  }
}

const entriesOf = (value: unknown) => Object.entries<any>(value ?? {});

function parseLoosely(text: string): any {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
