import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { factory, textTransport } from '../../servers/official.js';
import { TOOLS } from '../tools.js';

const build = factory({ tools: Object.keys(TOOLS) }, { McpServer, ownHandlers: () => ({}) });

export async function attach(send) {
  const { transport, receive } = textTransport(send);
  await build().connect(transport);
  return receive;
}

export const fetchHandler = () => createMcpHandler(build).fetch;
