// node v1.js ZOD
import { completable } from '@modelcontextprotocol/sdk/server/completable.js';
import { McpServer, ResourceTemplate } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { McpError, UrlElicitationRequiredError } from '@modelcontextprotocol/sdk/types.js';
import { fill } from './catalog.js';

const { z } = await import(process.argv[2]);
const server = new McpServer({ name: 'catalog', version: '1' }, { instructions: 'Be brief' });
fill(server, { z, ResourceTemplate, completable, CodedError: McpError, UrlElicitationRequiredError });
const echo = (args) => ({ content: [{ type: 'text', text: JSON.stringify(args) }] });
server.tool('short', 'In the short form', { a: z.string() }, { title: 'Short' }, echo);
server.tool('annotated', { readOnlyHint: true }, () => echo('annotated'));
server.tool('blank', {}, echo);
server.prompt('short', 'In the short form', { a: z.string() }, () => ({ messages: [] }));
server.resource('short', 'notes://short', () => ({ contents: [] }));
await server.connect(new StdioServerTransport());
