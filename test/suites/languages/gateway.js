// node gateway.js stdio|http REVISION TARGET: a gateway to one server, named "far", which it speaks REVISION to.
import { createGateway, Host } from '../../../dist/host.js';
import { serve } from './serve.js';

const [transport, revision, target] = process.argv.slice(2);
const host = await new Host({
  servers: { far: { target: JSON.parse(target), client: { revisions: [revision] } } },
  tenants: { default: { allow: ['*'] } },
  limits: { startWait: 100_000 },
}).start();
await serve(createGateway(host), transport);
await host.close();
