// A client and a server against a model of both, with the test deciding when each message arrives and time passes.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ERAS, holdingTool, newClient, newServer, type Revision, say } from '../../support/harness.ts';
import { settle, virtualClock } from '../../support/virtual-clock.ts';

// Calls start on multiples of 10 ms, so deadlines of different kinds never fall on the same moment.
const limits = { requestTimeout: 101, totalTimeout: 252, shutdownGrace: 53, handlerTimeout: Infinity };

interface ModelCall {
  state: string;
  startedAt: number;
  heardAt: number;
  reports: number;
  handler: 'waiting' | 'running' | 'finished' | 'aborted';
}

/** What the documents promise, with no reference to how the engine keeps it. */
class Model {
  calls: ModelCall[] = [];
  up: ['request' | 'cancel', ModelCall][] = [];
  down: ['progress' | 'answer', ModelCall][] = [];
  now = 0;
  graceEnds = Infinity;

  call() {
    const open = this.graceEnds === Infinity;
    const state = open ? 'pending' : 'connection not-sent';
    const call: ModelCall = { state, startedAt: this.now, heardAt: this.now, reports: 0, handler: 'waiting' };
    this.calls.push(call);
    if (open) this.up.push(['request', call]);
  }

  giveUp(call: ModelCall | undefined, kind: string) {
    if (call?.state !== 'pending') return;
    call.state = `${kind} unknown`;
    this.up.push(['cancel', call]);
  }

  write(kind: 'progress' | 'answer', call: ModelCall | undefined) {
    if (call?.handler !== 'running') return;
    if (kind === 'answer') call.handler = 'finished';
    this.down.push([kind, call]);
  }

  deliverUp() {
    const [kind, call] = this.up.shift()!;
    if (kind === 'request') call.handler = 'running';
    else if (call.handler === 'running') call.handler = 'aborted';
  }

  deliverDown() {
    const [kind, call] = this.down.shift()!;
    if (call.state !== 'pending') return;
    if (kind === 'answer') call.state = `answer ${this.calls.indexOf(call)}`;
    else Object.assign(call, { heardAt: this.now, reports: call.reports + 1 });
  }

  advance(ms: number) {
    for (const end = this.now + ms; this.now < end; ) {
      this.now++;
      for (const call of this.calls) {
        const due = Math.min(call.heardAt + limits.requestTimeout, call.startedAt + limits.totalTimeout);
        if (this.now === due) this.giveUp(call, 'timeout');
        if (this.now === this.graceEnds) this.giveUp(call, 'connection');
      }
    }
  }
}

async function run(revision: Revision, steps: [string, number][]) {
  const clock = virtualClock();
  const options = { limits, runtime: clock.runtime, revisions: [revision] };
  const server = newServer(options);
  const held = holdingTool(server);
  const client = newClient(options);
  const [up, down]: string[][] = [[], []];
  let model: Model | undefined;
  const serverEnd = server.attach((line) => (model ? down!.push(line) : clientEnd.receive(line)));
  const clientEnd = client.attach((line) => (model ? up!.push(line) : serverEnd.receive(line)));
  await client.connect();
  model = new Model();
  const calls: { state: string; reports: number; controller: AbortController }[] = [];
  let progress = 0;
  let closed = false;

  const actions: Record<string, (pick: number, model: Model) => unknown> = {
    call(_, model) {
      const call = { state: 'pending', reports: 0, controller: new AbortController() };
      const options = { signal: call.controller.signal, onProgress: () => call.reports++ };
      say(client, 'hold', {}, options).then(
        (state) => Object.assign(call, { state }),
        ({ kind, outcome }) => Object.assign(call, { state: `${kind} ${outcome}` }),
      );
      calls.push(call);
      model.call();
    },
    cancel(pick, model) {
      calls[pick % calls.length]?.controller.abort();
      model.giveUp(model.calls[pick % calls.length], 'cancelled');
    },
    progress(pick, model) {
      held[pick % held.length]?.call.progress(++progress);
      model.write('progress', model.calls[pick % held.length]);
    },
    answer(pick, model) {
      held[pick % held.length]?.finish(`answer ${pick % held.length}`);
      model.write('answer', model.calls[pick % held.length]);
    },
    up(_, model) {
      if (up!.length === 0) return;
      serverEnd.receive(up!.shift()!);
      model.deliverUp();
    },
    down(_, model) {
      if (down!.length === 0) return;
      clientEnd.receive(down!.shift()!);
      model.deliverDown();
    },
    wait(pick, model) {
      model.advance(pick * 10);
      return clock.advance(pick * 10);
    },
    close(_, model) {
      model.graceEnds = Math.min(model.graceEnds, model.now + limits.shutdownGrace);
      client.close().then(() => {
        closed = true;
      });
    },
  };

  try {
    for (const [action, pick] of [...steps, ['close', 0], ['wait', 6]] as const) {
      await actions[action]!(pick, model);
      await settle();
      const started = model.calls.filter(({ handler }) => handler !== 'waiting');
      expect({
        calls: calls.map(({ state, reports }) => [state, reports]),
        aborted: held.map(({ call }) => call.aborted),
        queued: [up!.length, down!.length],
        closed,
      }).toEqual({
        calls: model.calls.map(({ state, reports }) => [state, reports]),
        aborted: started.map(({ handler }) => handler === 'aborted'),
        queued: [model.up.length, model.down.length],
        closed: model.graceEnds < Infinity && model.calls.every(({ state }) => state !== 'pending'),
      });
    }
  } finally {
    clientEnd.abort();
    serverEnd.abort();
  }
  expect(clock.timers).toBe(0);
  return calls.map(({ state }) => state.replace(/ \d+$/, ''));
}

it.each(ERAS)('a session on %s follows the model', async (revision) => {
  const weights = { call: 6, up: 10, down: 10, progress: 7, answer: 4, cancel: 2, wait: 5, close: 1 };
  const action = fc.constantFrom(...Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name)));
  const steps = fc.array(fc.tuple(action, fc.nat(9)), { maxLength: 50, size: 'max' });
  const endings = new Set<string>();
  const property = fc.asyncProperty(steps, async (each) => {
    for (const ending of await run(revision, each)) endings.add(ending);
  });
  await fc.assert(property, { seed: 20_300_101, numRuns: 150 });
  expect([...endings].sort()).toEqual([
    'answer',
    'cancelled unknown',
    'connection not-sent',
    'connection unknown',
    'timeout unknown',
  ]);
});
