import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { INFO } from '../servers/catalog.js';
import { connectOfficial } from './official.js';

export const open = ({ target }) =>
  connectOfficial(new Client(INFO), target, StdioClientTransport, StreamableHTTPClientTransport);
