// node clients/main.js ENGINE ROW: an engine's client, calling the row's target as an application would.
// Each engine's file exports `open(row)`, which resolves to `call(params, onProgress)`.
import { commands } from '../harness/probe.js';
import { Tally } from '../harness/tally.js';
import { expect, workloadOf } from '../workloads.js';

const { open } = await import(`./${process.argv[2]}.js`);
const row = JSON.parse(process.argv[3]);
const workload = workloadOf(row);
const call = await open(row);
let sent = 0;

async function keepCalling(tally) {
  let reports = 0;
  const onProgress = workload.progress && (() => void reports++);
  for (let started = performance.now(), more = true; more; reports = 0) {
    const variant = sent++ % workload.variants;
    let answer;
    try {
      answer = { result: await call(workload.params(variant), onProgress) };
    } catch (error) {
      // Only the server's refusal is an answer.
      if (error.code !== -32602) throw error;
      answer = { error };
    }
    workload.check(answer, variant);
    expect(reports, workload.progress ?? 0, 'the number of reports');
    const now = performance.now();
    more = tally.add(started, now);
    started = now;
  }
}

commands.round = async (seconds) => {
  const tally = new Tally(seconds);
  await Promise.all(Array.from({ length: row.inFlight }, () => keepCalling(tally)));
  return tally.finish();
};
process.send({});
