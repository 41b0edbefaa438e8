// Compiled, never run: an app's handler and text are typed from its schemas.
import { Server } from 'mcp-keel';
import { appTool } from 'mcp-keel/apps';
import { z } from 'zod';

const server = new Server<{ tenant: string }>({ name: 'a', version: '1' });
const definition = {
  name: 'a',
  inputSchema: z.object({ city: z.string() }),
  outputSchema: z.object({ heat: z.number() }),
};

appTool(
  server,
  definition,
  { page: { html: (call) => call.context.tenant }, text: ({ heat }) => heat.toFixed() },
  ({ city }, call) => ({ structuredContent: { heat: city.length + call.context.tenant.length } }),
);
// @ts-expect-error: the result has no such member
appTool(server, definition, { text: ({ cold }) => cold }, () => ({ structuredContent: { heat: 1 } }));
// @ts-expect-error: the result breaks its schema
appTool(server, definition, {}, ({ city }) => ({ structuredContent: { heat: city } }));
