// The vendored file for a server that has only tools. In a bundler, import the same names from the other entries.
export { BaseServer, validator } from './index.portable.ts';
export { RpcError } from './jsonrpc/errors.ts';
export { ToolError } from './protocol/tool-error.ts';
export type { ServerCall } from './server/call.ts';
export { tools } from './server/features/tools.ts';
export { attach } from './server/link.ts';
export { createFetchHandler } from './web/fetch-handler.ts';
