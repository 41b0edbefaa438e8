// node --expose-gc client.js BINDING ERA SECONDS ROUND_MS: soaks one transport, and prints both heaps over time as JSON.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createConnection } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { REVISIONS } from 'mcp-keel';
import { hasHandshake } from 'mcp-keel/extend';
import { connect } from 'mcp-keel/node';
import { liveBytes } from './heap.js';
import { CALLBACKS, revise, STEPS, serverBytes } from './traffic.js';

const SAMPLES = 20;
const [binding, era, seconds, roundMs] = process.argv.slice(2);
const args = [...process.execArgv, fileURLToPath(new URL('server.js', import.meta.url)), binding];
const folder = mkdtempSync(join(tmpdir(), 'soak-'));
process.on('exit', () => rmSync(folder, { recursive: true }));

/** Starts the server, which ends with this process. */
async function findTarget() {
  if (binding === 'stdio') return { command: process.execPath, args, onStderr: (text) => process.stderr.write(text) };
  const child = spawn(process.execPath, [...args, join(folder, 'socket')], { stdio: ['pipe', 'pipe', 'inherit'] });
  const address = `${(await once(child.stdout, 'data'))[0]}`.trim();
  for (const handle of [child, child.stdin, child.stdout]) handle.unref();
  if (binding === 'socket') return { stream: () => createConnection(address) };
  return { url: address, fetch: binding === 'fetch' ? fetch : undefined };
}

const target = await findTarget();
const revisions = REVISIONS.filter((revision) => era === 'both' || hasHandshake(revision) === (era === 'handshake'));
const open = (revision, options) =>
  connect(target, { name: 'soak', version: '1' }, { ...CALLBACKS, revisions: [revision], ...options });

/** A client that comes, works and goes: every third one in the middle of a call. */
async function visit(round) {
  const isAbrupt = round % 3 === 0;
  const visitor = await open(revisions[round % revisions.length], { limits: { shutdownGrace: isAbrupt ? 0 : 5000 } });
  await STEPS[round % STEPS.length](visitor, round);
  if (isAbrupt) {
    await visitor.listen({ toolsListChanged: true }, () => {});
    await new Promise((onProgress) => visitor.callTool({ name: 'wait' }, { onProgress }).catch(() => {}));
  }
  await visitor.close();
}

const resident = await open(revisions[0]);
await resident.listen({ toolsListChanged: true }, () => {});
const samples = [];
const startedAt = performance.now();
let steps = 0;
let visits = 0;
for (let round = 1; samples.length < SAMPLES; round++) {
  const pace = sleep(Number(roundMs));
  await Promise.all(STEPS.map((step) => step(resident, ++steps)));
  if (round % 4 === 0) await revise(resident);
  // On stdio each visitor is a process, which costs as much as many rounds.
  if (round % (binding === 'stdio' ? 51 : 2) === 0) await visit(++visits);
  await pace;
  if (performance.now() - startedAt < ((samples.length + 1) * seconds * 1000) / SAMPLES) continue;
  samples.push({ steps, visits, server: await serverBytes(resident), client: await liveBytes() });
}
await resident.close();
console.log(JSON.stringify(samples));
