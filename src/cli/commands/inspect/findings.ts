// What `inspect` finds out. It calls no tool, reads no resource and gets no prompt.

import { hasHandshake, isObject, messageOf, noop, quote } from '../../../extend.ts';
import {
  type Client,
  type ClientOptions,
  ErrorCode,
  isMcpError,
  type JsonObject,
  type McpError,
  type Negotiation,
  type Prompt,
  REVISIONS,
  type Resource,
  type ResourceTemplate,
  type RevisionId,
  type Tool,
  UriTemplate,
  validator,
} from '../../../index.ts';
import { APP_CAPABILITIES } from '../../../layers/apps/index.ts';
import { mirroredHeaders } from '../../../node/index.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import type { Target } from '../../arguments/target.ts';
import { withClient } from '../../connection.ts';
import { counted, oneLine, showStatus } from '../../terminal/terminal.ts';
import { agreesToAnyRevision } from './echo-probe.ts';
import {
  type CardFindings,
  declareExtensions,
  type ExtensionFindings,
  findCard,
  surveyExtensions,
} from './extensions.ts';
import { type Warning, warningsFor } from './warnings.ts';

/** Something that a server does wrong. */
export interface Fault {
  readonly kind: 'noise' | 'revision' | 'schema' | 'not-served' | 'definition';
  readonly message: string;
}

/** Whether a server speaks a revision, and if not, what it said. */
export interface Spoken {
  readonly revision: RevisionId;
  readonly spoken: boolean;
  readonly reason?: string;
}

/** The result of `inspect`. */
export interface Findings extends ExtensionFindings, CardFindings {
  readonly revisions: Spoken[];
  readonly negotiation: Negotiation;
  readonly instructions: string | undefined;
  readonly tools: Tool[];
  readonly resources: Resource[];
  readonly resourceTemplates: ResourceTemplate[];
  readonly prompts: Prompt[];
  readonly faults: Fault[];
  readonly warnings: Warning[];
}

/** The least time that a server gets to answer in one revision. */
const PROBE_MS = 3000;

/** Servers list some things only to clients that can answer questions or show pages. No question is answered. */
const OFFERING_EVERYTHING: ClientOptions = {
  elicitForm: () => ({ action: 'cancel' }),
  elicitUrl: () => ({ action: 'cancel' }),
  sampleWithTools: () => Promise.reject(new Error('The server asked for sampling outside of any call')),
  listRoots: () => [],
  capabilities: { ...APP_CAPABILITIES, roots: { listChanged: true } },
};

/** Connects once for the lists and the faults, and once more for each other revision. */
export async function examine(invocation: Invocation, target: Target): Promise<Findings> {
  const faults: Fault[] = [];
  const noise = { lines: 0, first: '' };
  const options: ClientOptions = {
    ...OFFERING_EVERYTHING,
    onError: (error) => faults.push({ kind: 'definition', message: messageOf(error) }),
    onNoise(line) {
      if (noise.lines++ === 0) noise.first = line;
    },
  };
  const startedAt = performance.now();
  let connectMs = 0;
  showStatus('Connecting');
  const offered = await withClient(invocation, target, options, (client) => {
    connectMs = performance.now() - startedAt;
    return survey(client, faults, invocation.signal);
  });
  if (noise.lines > 0) {
    const where = 'command' in target ? 'on stdout, where only messages belong' : 'in place of messages';
    faults.unshift({ kind: 'noise', message: `${counted(noise.lines, 'line')} ${where}: ${quote(noise.first)}` });
  }

  // An old server may never answer a newer request, so it is not given the whole timeout.
  const patience = invocation.time('timeout') ?? Math.ceil(Math.max(PROBE_MS, 2 * connectMs));
  const revisions: Spoken[] = [];
  // One after another, as a server may hold a lock or a port.
  for (const revision of invocation.revision ? [invocation.revision] : REVISIONS) {
    showStatus(`Trying ${revision}`);
    const isKnown = revision === offered.negotiation.revision;
    revisions.push(isKnown ? { revision, spoken: true } : await probe(invocation, target, revision, patience));
  }
  const withHandshake = revisions.filter(({ revision }) => hasHandshake(revision));
  const tookAll = withHandshake.length > 1 && withHandshake.every(({ spoken }) => spoken);
  if (tookAll && (await Promise.race([agreesToAnyRevision(target, patience), invocation.interrupted]))) {
    const message = 'It agrees to any revision, even one that does not exist, so it may not speak all those above';
    faults.unshift({ kind: 'revision', message });
  }
  const card = await Promise.race([findCard(target, patience), invocation.interrupted]);
  invocation.signal.throwIfAborted();
  return { revisions, ...offered, ...card, faults, warnings: offered.tools.flatMap(warningsFor) };
}

/** A revision counts as spoken if the server agrees to it, and then answers a request in it. */
async function probe(invocation: Invocation, target: Target, revision: RevisionId, patience: number): Promise<Spoken> {
  const options = { revisions: [revision], limits: { requestTimeout: patience }, onError: noop };
  const { signal } = invocation;
  try {
    await withClient(invocation, target, options, async (client) => {
      const hasTools = client.negotiation.server.capabilities.tools;
      await (hasTools ? client.listTools(undefined, { signal, pages: 'one' }) : client.ping({ signal })).catch(
        (error) => {
          // "Method not found" still shows that the revision is spoken. `survey` reports the missing method.
          if (error.code !== ErrorCode.MethodNotFound) throw error;
        },
      );
    });
    return { revision, spoken: true };
  } catch (error) {
    if (!isMcpError(error) || signal.aborted) throw error;
    const said = error.kind === 'timeout' ? `no answer within ${patience} ms` : error.message;
    return {
      revision,
      spoken: false,
      reason: oneLine(said.replace(/^A revision is not negotiated: [^;]*; /, ''), 200),
    };
  }
}

async function survey(
  client: Client,
  faults: Fault[],
  signal: AbortSignal,
): Promise<Omit<Findings, 'revisions' | 'faults' | 'warnings'>> {
  declareExtensions(client);
  const { negotiation, instructions } = client;
  const { capabilities } = negotiation.server;
  const isMissing = ({ code }: McpError) => code === ErrorCode.MethodNotFound;
  /** Tries a method if its capability is declared. A failure is a fault, unless `counts` says that it is not. */
  async function attempt<Result>(
    method: string,
    capability: string,
    send: () => Promise<Result>,
    counts: (error: McpError) => boolean = () => true,
  ): Promise<Result | undefined> {
    if (!negotiation.methods[method]?.available) return undefined;
    showStatus(`Trying ${method}`);
    return send().catch((error) => {
      if (!isMcpError(error) || signal.aborted || error.kind === 'auth') throw error;
      const message = `${capability ? `It declares ${capability}, but ${method}` : method} fails: ${error.message}`;
      if (counts(error)) faults.push({ kind: 'not-served', message });
      return undefined;
    });
  }
  const items = <Item>(list: Item[] = []): Item[] => list.filter(isObject);
  const options = { signal };

  const tools = items((await attempt('tools/list', 'tools', () => client.listTools({}, options)))?.tools);
  const prompts = items((await attempt('prompts/list', 'prompts', () => client.listPrompts({}, options)))?.prompts);
  const listed = await attempt('resources/list', 'resources', () => client.listResources({}, options));
  const templated = await attempt('resources/templates/list', 'resources', () =>
    client.listResourceTemplates({}, options),
  );
  const [resources, resourceTemplates] = [items(listed?.resources), items(templated?.resourceTemplates)];

  const ask = (method: string, capability: string, params?: JsonObject) =>
    attempt(method, capability, () => client.request(method, params, options), isMissing);
  await ask('ping', '');
  await ask('logging/setLevel', 'logging', { level: 'error' });
  if (capabilities.completions) {
    const ref = { type: 'ref/prompt', name: prompts[0]?.name ?? 'none' };
    await ask('completion/complete', 'completions', { ref, argument: { name: 'none', value: '' } });
  }
  for (const method of resources[0] ? ['resources/subscribe', 'resources/unsubscribe'] : []) {
    await ask(method, 'resources.subscribe', { uri: resources[0]?.uri });
  }
  const news = {
    toolsListChanged: capabilities.tools?.listChanged,
    promptsListChanged: capabilities.prompts?.listChanged,
    resourcesListChanged: capabilities.resources?.listChanged,
  };
  if (Object.values(news).includes(true)) {
    const listen = async () => (await client.listen(news, noop)).close();
    await attempt('subscriptions/listen', 'listChanged', listen, isMissing);
  }

  for (const tool of tools) faults.push(...schemaFaults(tool, negotiation.revision));
  for (const { uriTemplate } of resourceTemplates) {
    const problem = problemOf(() => new UriTemplate(uriTemplate));
    if (problem) faults.push({ kind: 'definition', message: `The template ${quote(uriTemplate)}: ${problem}` });
  }
  const extensions = await surveyExtensions(client, tools, attempt, signal);
  return { negotiation, instructions, tools, resources, resourceTemplates, prompts, ...extensions };
}

function problemOf(check: () => unknown): string | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

function schemaFaults(tool: Tool, revision: RevisionId): Fault[] {
  return (['inputSchema', 'outputSchema'] as const).flatMap((field) => {
    const schema = tool[field];
    if (schema === undefined) return [];
    const problem = problemOf(() => {
      const mayBeAnything = field === 'outputSchema' && !hasHandshake(revision);
      if (!isObject(schema) || (schema.type !== 'object' && !mayBeAnything))
        throw new Error('it needs "type": "object"');
      validator.compile(schema, { untrusted: true });
      if (field === 'inputSchema' && !hasHandshake(revision)) mirroredHeaders('tools/call', {}, schema);
    });
    return problem ? { kind: 'schema', message: `The ${field} of ${quote(tool.name)}: ${problem}` } : [];
  });
}
