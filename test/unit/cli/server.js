// node server.js [REVISION…]: the reference server on stdio, with some tools for the command's tests.
import * as keel from 'mcp-keel';
import { serveStdio } from 'mcp-keel/node';
import { cliServer } from './tools.js';

const revisions = process.argv.slice(2);
await serveStdio(cliServer(keel, revisions.length > 0 ? { revisions } : {}));
