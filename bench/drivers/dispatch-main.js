// node drivers/dispatch-main.js ENGINE ROW: a server and the raw client in one process.
import { commands } from '../harness/probe.js';
import { workloadOf } from '../workloads.js';
import { directChannel } from './channels.js';
import { RawClient } from './raw-client.js';

const { attach } = await import(`../servers/${process.argv[2]}.js`);
const row = JSON.parse(process.argv[3]);
const workload = workloadOf(row);
const channel = await directChannel((send) => attach(workload.setup, send));
const client = await new RawClient(channel, workload, row.revision).open();

commands.round = (seconds) => client.run(row.inFlight, seconds);
process.send({});
