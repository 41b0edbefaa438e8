import {
  completable,
  McpServer,
  ProtocolError,
  ResourceTemplate,
  UrlElicitationRequiredError,
} from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';
import { fill } from './catalog.js';

serveStdio(() => {
  const server = new McpServer({ name: 'catalog', version: '1' }, { instructions: 'Be brief' });
  fill(server, { z, ResourceTemplate, completable, CodedError: ProtocolError, UrlElicitationRequiredError });
  return server;
});
