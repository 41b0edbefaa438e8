// node reference.js: the server that spec-fixtures/ assumes, on stdio.
import * as keel from 'mcp-keel';
import { serveStdio } from 'mcp-keel/node';
import { referenceServer } from '../../support/reference-server.js';

await serveStdio(referenceServer(keel, { onError() {} }));
