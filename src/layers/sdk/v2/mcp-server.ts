import type { Implementation } from '../../../core.ts';
import { HighLevelServer } from '../registry/high-level-server.ts';
import { ResourceTemplate as AnyResourceTemplate } from '../registry/resource-template.ts';
import { notImplemented } from '../wire/errors.ts';
import type { ServerContext } from './context.ts';
import { V2 } from './dialect.ts';
import { Server, type ServerOptions } from './server.ts';

export type McpServerOptions = ServerOptions & { maxToolInputElements?: number; logger?: unknown };

export class ResourceTemplate extends AnyResourceTemplate<ServerContext> {}

/** The high-level server of v2. */
export class McpServer extends HighLevelServer<ServerContext, Server> {
  constructor(info: Implementation, options: McpServerOptions = {}) {
    if ((options as { extensions?: unknown[] }).extensions?.length) throw notImplemented('the option extensions');
    super(new Server(info, options), options.maxToolInputElements);
    // A list that is declared is served, even while it is empty.
    const { tools, prompts, resources } = options.capabilities ?? {};
    if (tools) this.toolRegistry.serve();
    if (prompts) this.promptRegistry.serve();
    if (resources) this.resourceRegistry.serve();
    this.server.inputSchemaOf = (name) => {
      const schema = this.toolRegistry.table[name]?.inputSchema;
      return schema && V2.listed(schema, 'input');
    };
  }
}

export interface McpRequestContext {
  era: 'legacy' | 'modern';
  authInfo?: NonNullable<ServerContext['http']>['authInfo'];
  requestInfo?: Request | undefined;
}

/** Makes the server for one connection, or for one HTTP request. */
export type McpServerFactory = (context: McpRequestContext) => McpServer | Server | Promise<McpServer | Server>;
