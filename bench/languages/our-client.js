// node our-client.js REVISION TARGET...: our client in the peers' `load` role.
import { createInterface } from 'node:readline';
import { open } from '../clients/keel.js';
import { expect } from '../workloads.js';
import { catalog } from './catalog.js';

const [revision, command, ...args] = process.argv.slice(2);
const call = await open({ revision, target: command.startsWith('http://') ? { url: command } : { command, args } });

for await (const line of createInterface(process.stdin)) {
  const [name, lanes, milliseconds] = line.split(' ');
  const samples = catalog.samples[name];
  const deadline = performance.now() + Number(milliseconds);
  let calls = 0;
  async function keepCalling() {
    while (performance.now() < deadline) {
      const sample = samples[calls++ % samples.length];
      expect((await call({ name, arguments: sample.arguments })).content[0].text, sample.text, 'the text');
    }
  }
  await Promise.all(Array.from({ length: Number(lanes) }, keepCalling));
  console.log(`${calls}`);
}
process.exit();
