import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { INFO } from '../servers/catalog.js';
import { MODERN } from '../workloads.js';
import { connectOfficial } from './official.js';

export function open({ target, revision }) {
  const client = new Client(INFO, { versionNegotiation: { mode: revision === MODERN ? { pin: MODERN } : 'legacy' } });
  return connectOfficial(client, target, StdioClientTransport, StreamableHTTPClientTransport);
}
