import * as keel from 'mcp-keel';
import { servePort } from 'mcp-keel/web';
import { referenceServer } from './reference-server.js';

const server = referenceServer(keel);
addEventListener('message', (event) => servePort(server, event.ports[0]));
