// A server's questions, asked on stderr and answered on stdin: by a person, or by lines that are piped in.
import { createInterface, type Interface } from 'node:readline';
import {
  type ClientCall,
  type ElicitFormParams,
  type ElicitResult,
  type ElicitUrlParams,
  type FormValues,
  type InputCallbacks,
  RpcError,
  type SampleParams,
  type SampleResult,
} from '../../core.ts';
import { quote } from '../../extend.ts';
import { usageError } from '../failure.ts';
import { describeBlock } from './content.ts';
import { fieldsOf } from './form.ts';
import type { ProgressBar } from './progress.ts';
import { note, oneLine } from './terminal.ts';

/** The specification's code for a user's refusal. */
const REFUSED = -1;

/** Resolves to the line that was typed, or to nothing once the input or the question has ended. */
type Ask = (label: string) => Promise<string | undefined>;

/** Asks a server's questions on the terminal, one at a time. */
export class Questions {
  /** Aborts, with a usage error, if a piped answer does not fit. The call is then given up. */
  readonly misfit = new AbortController();
  readonly #bar: ProgressBar;
  #reader: Interface | undefined;
  #lines: AsyncIterator<string> | undefined;
  /** The pending read of stdin. If the server withdraws a question, the next question takes this read over. */
  #nextLine: Promise<IteratorResult<string>> | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #isAsking = false;

  constructor(bar: ProgressBar) {
    this.#bar = bar;
  }

  callbacks(): InputCallbacks {
    return {
      elicitForm: (params, call) => this.#inTurn(call, (ask) => fillForm(params, ask)),
      elicitUrl: (params, call) => this.#inTurn(call, (ask) => offerUrl(params, ask)),
      sample: (params, call) => this.#inTurn(call, (ask) => standInForModel(params, ask)),
    };
  }

  close(): void {
    this.#endLine();
    this.#reader?.close();
  }

  #inTurn<Answer>(call: ClientCall, converse: (ask: Ask) => Promise<Answer>): Promise<Answer> {
    const { signal } = call;
    const withdrawn = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
    const answer = this.#turn.then(() => {
      signal.throwIfAborted();
      this.#bar.isPaused = true;
      return converse((label) => this.#ask(label, withdrawn));
    });
    const resume = (): void => {
      this.#bar.isPaused = false;
    };
    this.#turn = answer.then(resume, resume);
    return answer.catch((error) => {
      if (error.name !== 'UsageError') throw error;
      this.misfit.abort(error);
      throw new RpcError(REFUSED, 'The user gave no usable answer');
    });
  }

  async #ask(label: string, withdrawn: Promise<undefined>): Promise<string | undefined> {
    if (process.stdin.readableEnded && !this.#lines) return undefined;
    // The terminal keeps its own line editing, so Ctrl-C stays a signal.
    this.#reader ??= createInterface({ input: process.stdin, terminal: false, crlfDelay: Infinity });
    this.#lines ??= this.#reader[Symbol.asyncIterator]();
    this.#nextLine ??= this.#lines.next();
    note(label, 'bold', ' ');
    this.#isAsking = true;
    const line = await Promise.race([this.#nextLine, withdrawn]);
    if (line) this.#nextLine = undefined;
    if (line && !line.done && process.stdin.isTTY) this.#isAsking = false;
    this.#endLine();
    return line && !line.done ? line.value.replace(/^\ufeff/, '') : undefined;
  }

  #endLine(): void {
    if (this.#isAsking) note('');
    this.#isAsking = false;
  }
}

async function confirm(label: string, byDefault: boolean, ask: Ask): Promise<ElicitResult['action']> {
  for (;;) {
    const answer = (await ask(`${label} ${byDefault ? '[Y/n]' : '[y/N]'}`))?.trim();
    if (answer === undefined) return 'cancel';
    if (/^(?:y|yes|n|no|)$/i.test(answer))
      return (answer === '' ? byDefault : /^y/i.test(answer)) ? 'accept' : 'decline';
  }
}

async function fillForm({ message, requestedSchema }: ElicitFormParams, ask: Ask): Promise<ElicitResult> {
  note(`The server asks: ${message}`);
  const fields = fieldsOf(requestedSchema);
  const entries: [string, FormValues[string]][] = [];
  for (const field of fields) {
    for (const line of field.explanation) note(`  ${line}`, 'dim');
    for (;;) {
      const typed = await ask(`${field.label}:`);
      if (typed === undefined) return { action: 'cancel' };
      const { value, mistake } = field.read(typed);
      if (value !== undefined) entries.push([field.name, value]);
      if (!mistake) break;
      // Piped input cannot be asked again: its next line is the answer for the next field.
      if (!process.stdin.isTTY) throw usageError(`The answer for ${quote(field.name)} does not fit: ${mistake}`);
      note(`  ${mistake}`, 'yellow');
    }
  }
  // A form without fields asks for consent, so it needs an explicit yes, even from piped input.
  const isSettled = fields.length > 0 && !process.stdin.isTTY;
  const action = isSettled ? 'accept' : await confirm(fields.length > 0 ? 'Send?' : 'Agree?', fields.length > 0, ask);
  return action === 'accept' ? { action, content: Object.fromEntries(entries) } : { action };
}

async function offerUrl({ message, url }: ElicitUrlParams, ask: Ask): Promise<ElicitResult> {
  note(`The server asks you to open a page: ${message}`);
  // Parsed, so that look-alike letters in the host show as Punycode.
  note(`  ${URL.canParse(url) ? new URL(url).href : oneLine(url)}`);
  return { action: await confirm('Will you open it?', false, ask) };
}

async function standInForModel({ systemPrompt, messages }: SampleParams, ask: Ask): Promise<SampleResult> {
  note('The server asks a model. Answer in its place, or leave the line empty to refuse.');
  if (systemPrompt) note(`  system: ${systemPrompt}`, 'dim');
  for (const { role, content } of messages) note(`  ${role}: ${[content].flat().map(describeBlock).join('\n')}`, 'dim');
  const text = await ask('assistant:');
  if (!text?.trim()) throw new RpcError(REFUSED, 'The user refused the sampling request');
  return { role: 'assistant', content: { type: 'text', text }, model: 'human', stopReason: 'endTurn' };
}
