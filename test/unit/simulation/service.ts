// The server of a run. Its tools do what their arguments say, and report to the run's records.
import { type AttachOptions, type Link, Server, type ServerCall, type ServerOptions, ToolError } from 'mcp-keel/core';
import { TOO_LATE, type World } from './world.ts';

export const RESOURCE = 'sim://watched';

export const TOOLS = ['plain', 'failing', 'slow', 'reporting', 'asking', 'polled'] as const;

export interface Job {
  tag: number;
  /** How many waits or questions, and how long each wait is. */
  steps: number;
  pause: number;
  padding: string;
}

export interface HandlerRecords {
  started(tag: number, round: number): void;
  /** The handler is awake, and its call has not been aborted. */
  carriesOn(tag: number): void;
}

export const answerTo = (tag: number, step: number) => `answer ${step} for ${tag}`;

export const resultOf = ({ tag, padding }: Job, answers: string[] = []) => `result ${tag} ${answers} ${padding}`;

export class Service extends Server {
  readonly links = new Set<Link>();
  watchers = 0;
  readonly #world: World;

  constructor(world: World, records: HandlerRecords, options: ServerOptions) {
    super(
      { name: 'simulated', version: '1' },
      {
        ...options,
        runtime: world.runtimeFor('server'),
        stateKeys: ['k'.repeat(32)],
        onError: (error) => world.expect(false, `the server reported ${error}`),
      },
    );
    this.#world = world;
    world.invariants.push(() =>
      world.expect(this.heldBytes <= this.limits.maxHeldBytes, 'a server holds more than its budget'),
    );
    this.onWatch((_, watched) => {
      this.watchers += watched ? 1 : -1;
    });
    this.resource({ uri: RESOURCE, name: 'watched' }, () => 'text');

    const stamped = (call: ServerCall, text: string) => (call.aborted ? TOO_LATE : text);
    // It takes no notice of an abort, so the engine alone must keep it quiet.
    const work = async (job: Job, call: ServerCall, onStep?: (step: number) => void) => {
      for (let step = 1; step <= job.steps; step++) {
        await world.sleep(job.pause);
        if (!call.aborted) records.carriesOn(job.tag);
        onStep?.(step);
      }
      return stamped(call, resultOf(job));
    };
    const report = (job: Job, call: ServerCall) => (step: number) =>
      call.progress(step, job.tag, stamped(call, 'on its way'));
    const handlers: Record<string, (job: Job, call: ServerCall) => any> = {
      plain: (job) => resultOf(job),
      failing(job) {
        throw new ToolError(resultOf(job));
      },
      slow: work,
      reporting: (job, call) => work(job, call, report(job, call)),
      polled(job, call) {
        call.disconnect(job.pause % 50);
        return work(job, call, report(job, call));
      },
    };
    for (const [name, handler] of Object.entries(handlers)) {
      this.tool({ name }, (job: any, call) => {
        world.witness('a call on the server', call);
        records.started(job.tag, 0);
        return handler(job, call);
      });
    }
    this.tool({ name: 'asking' }, (job: any, call) => {
      world.witness('a call on the server', call);
      const answers: string[] = [];
      for (let step = 0; step < job.steps; step++) {
        const answer: any = call.sample(`q${step}`, { messages: [], maxTokens: 1, metadata: { tag: job.tag, step } });
        if (!answer) break;
        answers.push(answer.content.text);
      }
      records.started(job.tag, answers.length);
      const conclude = () => (answers.length < job.steps ? call.needInput() : stamped(call, resultOf(job, answers)));
      return job.pause % 2 ? conclude() : world.sleep(job.pause).then(conclude);
    });
  }

  /** Every binding but HTTP comes through here. */
  override attach(send: (text: string) => void, options?: AttachOptions) {
    const link = super.attach((text) => {
      this.#world.overhear('server', text);
      send(text);
    }, options);
    this.links.add(link);
    link.closed.then(() => this.links.delete(link));
    return link;
  }
}
