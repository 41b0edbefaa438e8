import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { catalog } from '../../../bench/languages/catalog.js';
import { PEERS } from '../../../bench/languages/peers.js';
import { HANDSHAKE, MODERN, workloads } from '../../../bench/workloads.js';

export type Target = { url: string } | { command: string; args: string[] };

/** Each peer, over each transport, in each revision that it speaks. */
export const pairings = Object.entries(PEERS)
  .filter(([, { benchmarkOnly }]: any) => !benchmarkOnly)
  .flatMap(([peer, { revisions }]) =>
    ['stdio', 'http'].flatMap((transport) => revisions.map((revision) => ({ peer, transport, revision }))),
  );

/** A gateway is tested between the eras, where it has most to do. */
export const otherEra = (revision: string) => (revision === MODERN ? HANDSHAKE : MODERN);

/** Elicitation came with 2025-06-18. */
export const hasQuestions = (revision: string) => revision >= '2025-06-18';

/** In the revisions with a handshake, the Java SDK can neither cancel a call nor tell its handler. */
export const hasCancellation = (peer: string, revision: string) => peer !== 'java' || revision === MODERN;

export const ours = (file: string, ...args: string[]) => [
  process.execPath,
  fileURLToPath(new URL(file, import.meta.url)),
  ...args,
];

/** What a client needs to reach a server. One on HTTP is started here, and lives as long as the test. */
export async function targetOf([command, ...args]: string[], transport: string): Promise<Target> {
  if (transport === 'stdio') return { command, args };
  const child = spawn(command, args);
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr += chunk;
  });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  const [url] = await Promise.race([once(createInterface(child.stdout), 'line'), exited.then(() => [])]);
  if (!url) throw new Error(`${command} ended before it listened: ${stderr}`);
  return { url };
}

/** A gateway in front of `target`, which it speaks `revision` to. */
export const gatewayTo = (target: Target, revision: string, transport: string) =>
  targetOf(ours('gateway.js', transport, revision, JSON.stringify(target)), transport);

export const GATEWAY_PREFIX = 'far_';

/** The tools that the benchmark calls too, each with the arguments of its first sample. */
export const samples = Object.entries(catalog.samples).map(([name, [first]]) => ({ name, arguments: first.arguments }));

/** Before 2025-06-18 there is no structured content, and its copy in the text must do. */
export function expectSampleResult(name: string, result: any, revision: string) {
  const isStructured = name === 'order' || name === 'table';
  if (isStructured && revision < '2025-06-18') {
    result = { ...result, structuredContent: JSON.parse(result.content[0].text) };
  }
  workloads[name]().check({ result }, 0);
}

export const expectText = (result: any, text: string) => expect(result.content).toMatchObject([{ type: 'text', text }]);
