import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { McpError, Side } from '../../core.ts';
import { messageOf, quote } from '../../extend.ts';
import { type Difference, parseTranscript, replay, type Transcript } from '../../layers/testing/index.ts';
import type { Invocation } from '../arguments/invocation.ts';
import { takeTarget } from '../arguments/target.ts';
import { EXIT, fileError, usageError } from '../failure.ts';
import { readText } from '../files.ts';
import { oneLine, print, printJson, showStatus, styled } from '../terminal/terminal.ts';
import { commandSubject, urlSubject } from '../wire/subjects.ts';

interface Outcome {
  readonly file: string;
  readonly title: string | undefined;
  readonly status: 'passed' | 'failed' | 'skipped';
  readonly differences: readonly Difference[];
}

/** Only this many differences are shown for a transcript, since later ones mostly follow from the first. */
const DIFFERENCES_SHOWN = 8;

/** `mcp-keel replay` */
export async function replayFiles(invocation: Invocation): Promise<number> {
  const target = await takeTarget(invocation);
  invocation.expect(['FILE'], Infinity);
  const role = (invocation.text('role') ?? 'server') as Side;
  if (role !== 'server' && role !== 'client') throw usageError(`--role takes server or client, not ${quote(role)}`);
  if (role === 'client' && !('command' in target)) throw usageError('A client has no URL. Give its command after --');
  const options = {
    timeout: invocation.time('timeout'),
    quiet: invocation.time('silence'),
    ignore: invocation.all('ignore'),
  };
  const transcripts: Transcript[] = [];
  for (const word of invocation.words)
    for (const file of await filesAt(word)) transcripts.push(await load(file, invocation.signal));
  if (!transcripts.some(({ against }) => against.includes(role))) {
    throw usageError(`No transcript here can be replayed against a ${role}. See the "against" lines, and --role`);
  }

  const outcomes: Outcome[] = [];
  for (const transcript of transcripts) {
    const { name: file, title } = transcript;
    let outcome: Outcome = { file, title, status: 'skipped', differences: [] };
    if (transcript.against.includes(role)) {
      showStatus(`${outcomes.length + 1}/${transcripts.length}  ${file}`);
      let unreachable: McpError | undefined;
      const subject =
        'command' in target ? commandSubject(target, role) : urlSubject(target, (error) => (unreachable = error));
      const report = await Promise.race([replay(transcript, subject, options), invocation.interrupted]);
      if (!report || unreachable) throw unreachable;
      outcome = { file, title, status: report.ok ? 'passed' : 'failed', differences: report.differences };
    }
    outcomes.push(outcome);
    if (!invocation.json) show(outcome);
  }
  const count = (status: Outcome['status']) => outcomes.filter((each) => each.status === status).length;
  const [passed, failed, skipped] = [count('passed'), count('failed'), count('skipped')];
  if (invocation.json) printJson({ passed, failed, skipped, transcripts: outcomes });
  else print('', `${passed} passed, ${failed} failed${skipped > 0 ? `, ${skipped} not for a ${role}` : ''}`);
  return failed > 0 ? EXIT.failed : EXIT.ok;
}

async function filesAt(path: string): Promise<string[]> {
  if (path === '-') return [path];
  const found = await stat(path).catch((cause) => Promise.reject(fileError(path, cause)));
  if (!found.isDirectory()) return [path];
  const names = (await readdir(path, { recursive: true })).filter((name) => name.endsWith('.transcript'));
  if (names.length === 0) throw usageError(`${path}: there is no .transcript file in this folder`);
  return names.sort().map((name) => join(path, name));
}

async function load(file: string, signal: AbortSignal): Promise<Transcript> {
  const text = await readText(file, signal);
  try {
    return parseTranscript(text, file);
  } catch (error) {
    throw usageError(oneLine(messageOf(error)));
  }
}

function show({ file, status, differences }: Outcome): void {
  const style = ({ passed: 'green', failed: 'red', skipped: 'dim' } as const)[status];
  print(`${styled(style, status.padEnd(7))} ${oneLine(file)}`);
  for (const { message } of differences.slice(0, DIFFERENCES_SHOWN)) print(`  ${oneLine(message)}`);
  if (differences.length > DIFFERENCES_SHOWN) print(`  and ${differences.length - DIFFERENCES_SHOWN} more: see --json`);
}
