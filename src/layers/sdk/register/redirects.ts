// Which imports of the official SDK lead to the adapter. This is the only file that names its packages.

const V1 = '@modelcontextprotocol/sdk';
const V2 = '@modelcontextprotocol/server';

/** By module, the file of the build that stands in for it. Where names follow, only those are replaced. */
const STAND_INS = new Map<string, [file: string, ...names: string[]]>([
  [`${V1}/server`, ['sdk.js']],
  [`${V1}/server/index.js`, ['sdk.js']],
  [`${V1}/server/mcp.js`, ['sdk.js']],
  [`${V1}/server/stdio.js`, ['sdk.js']],
  [`${V1}/server/sse.js`, ['sdk.js']],
  [`${V1}/server/streamableHttp.js`, ['sdk.js']],
  [`${V1}/server/completable.js`, ['sdk.js']],
  [`${V1}/server/webStandardStreamableHttp.js`, ['sdk-web.js']],
  [`${V1}/types.js`, ['sdk-types.js', 'McpError', 'UrlElicitationRequiredError']],
  [
    V2,
    [
      'sdk-v2.js',
      'McpServer',
      'Server',
      'ResourceTemplate',
      'completable',
      'isCompletable',
      'createMcpHandler',
      'WebStandardStreamableHTTPServerTransport',
    ],
  ],
  [`${V2}/stdio`, ['sdk-v2.js', 'serveStdio', 'StdioServerTransport']],
  ['@modelcontextprotocol/node', ['sdk-v2.js', 'toNodeHandler', 'NodeStreamableHTTPServerTransport']],
]);

export interface Redirect {
  /** The URL of the adapter's file. */
  readonly url: string;
  /** Where the rest of the real module is kept, the names that are not. */
  readonly names?: readonly string[];
  /** Whether the real module has the classes that the adapter's `useErrorClasses` takes. */
  readonly hasErrorClasses: boolean;
}

export function redirectOf(specifier: string): Redirect | undefined {
  const [file, ...names] = STAND_INS.get(specifier) ?? [];
  if (file === undefined) return undefined;
  return { url: inBuild(file), names: names.length > 0 ? names : undefined, hasErrorClasses: specifier === V2 };
}

export function inBuild(file: string): string {
  return new URL(file, import.meta.url).href;
}

/** Whether a file is the SDK's own. Its parts must go on finding each other. */
export function isInSdk(urlOrPath: string): boolean {
  return /@modelcontextprotocol[\\/](?:sdk|server|node|client|core)[\\/](?!.*node_modules)/.test(urlOrPath);
}
