// node stdio-gateway.js CONFIG
import { createGateway, Host, readConfig } from '../../../dist/host.js';
import { serveStdio } from '../../../dist/node.js';

const host = await new Host(await readConfig(process.argv[2])).start();
await (await serveStdio(createGateway(host))).closed;
await host.close();
