import * as keel from '../../../../dist/index.js';
import { serveStdio } from '../../../../dist/node.js';
import { ourServer } from '../our-server.js';

await serveStdio(ourServer(keel));
