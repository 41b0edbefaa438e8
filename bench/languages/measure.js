import { Entrant } from '../harness/measure.js';
import { DRIVER_CORE, pin, SUBJECT_CORE, startPinned } from './pinned.js';

const WARMUP_SLICE = 0.25;
/** With many threads at work, a JVM's compiler would get too small a share of the time. */
const JVM_WARMUP_IN_FLIGHT = 4;

/** Goes round the rows, so that a compiler has seen them all before any is timed. A JVM has both cores meanwhile. */
async function warmUp({ child, prepare }, { warmup }, rows, timing) {
  const isJvm = warmup === 'jvm-warmup';
  if (isJvm) child.moveTo(DRIVER_CORE, SUBJECT_CORE);
  const slices = timing[warmup] / WARMUP_SLICE;
  await child.during(async () => {
    for (let slice = 0; slice < slices; slice++) {
      const row = rows[slice % rows.length];
      const isGentle = isJvm && slice < slices - rows.length * 2;
      await prepare(row)(isGentle ? JVM_WARMUP_IN_FLIGHT : row.inFlight, WARMUP_SLICE);
    }
  });
  child.moveTo(SUBJECT_CORE);
}

async function timedRound({ child }, round, inFlight, seconds) {
  const before = child.cpu();
  const { ownCpu, ...figures } = await round(inFlight, seconds);
  const cpuUs = (child.cpu() - before) / figures.calls;
  return { ...figures, cpuUs, peakMb: child.peakMb(), otherCpuUs: ownCpu && ownCpu / figures.calls };
}

/** Starts and warms up each subject once. Then yields each row with its results; subjects take turns at its rounds. */
export async function* measureSuite(rows, subjects, timing) {
  pin(process.pid, DRIVER_CORE);
  const entrants = subjects.map((subject) => new Entrant(subject, startPinned));
  for (const entrant of entrants) {
    await entrant.attempt(timing[entrant.subject.warmup], async () => {
      entrant.running = await entrant.subject.start(entrant);
      await warmUp(entrant.running, entrant.subject, rows, timing);
    });
  }
  for (const row of rows) {
    for (const entrant of entrants) entrant.rounds = [];
    for (let turn = 0; turn < timing.rounds; turn++) {
      for (const entrant of entrants) {
        const { running } = entrant;
        await entrant.attempt(timing.seconds, () =>
          running.child.during(async () => {
            if (turn === 0) {
              entrant.round = running.prepare(row);
              // Not timed: the process wakes from a long stop, and the raw client checks the first answers in full.
              await entrant.round(row.inFlight, WARMUP_SLICE);
            }
            entrant.rounds.push(await timedRound(running, entrant.round, row.inFlight, timing.seconds));
          }),
        );
      }
    }
    yield { ...row, results: entrants.map((entrant) => ({ ...entrant.result(), title: entrant.subject.title })) };
  }
  await Promise.all(entrants.map((entrant) => entrant.stop()));
}
