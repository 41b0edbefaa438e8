// Compiled, never run. Each expected error shows that a type has not decayed to `any`.
import { type Client, Server } from 'mcp-keel';
import { testClient } from 'mcp-keel/testing';
import { connect, createFetchHandler } from 'mcp-keel/web';
import * as vendoredCore from './vendor/mcp-keel-core.js';
import * as vendoredWeb from './vendor/mcp-keel-web.js';

const info = { name: 'typed', version: '1.0.0' };
const inputSchema = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] } as const;

const server = new Server(info);
const copy = new vendoredCore.Server(info);
server.tool({ name: 'echo', inputSchema }, (args) => args.text.trim());
copy.tool({ name: 'echo', inputSchema }, (args) => args.text.trim());
// @ts-expect-error
server.tool({ name: 'echo', inputSchema }, (args) => args.text.toFixed());
// @ts-expect-error
copy.tool({ name: 'echo', inputSchema }, (args) => args.text.toFixed());
// @ts-expect-error
server.dispatcher;
// @ts-expect-error
createFetchHandler({});

const copyForWeb = new vendoredWeb.Server(info);
export const handlers = [createFetchHandler(server), vendoredWeb.createFetchHandler(copyForWeb)];
export const clients: Client[] = [await connect({ url: '' }, info), await testClient(server)];
