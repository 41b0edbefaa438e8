const { completable } = require('@modelcontextprotocol/sdk/server/completable.js');
const { McpServer, ResourceTemplate } = require('@modelcontextprotocol/sdk/server/mcp.js');
const { StdioServerTransport } = require('@modelcontextprotocol/sdk/server/stdio.js');
const { McpError, UrlElicitationRequiredError } = require('@modelcontextprotocol/sdk/types.js');
const { z } = require('zod');

import('./catalog.js').then(({ fill }) => {
  const server = new McpServer({ name: 'catalog', version: '1' });
  fill(server, { z, ResourceTemplate, completable, CodedError: McpError, UrlElicitationRequiredError });
  return server.connect(new StdioServerTransport());
});
