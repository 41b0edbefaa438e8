// mcp-keel/apps: tools whose results a host shows in a page, for both roles.
export { type Apps, appsOf, type LoadedPage } from './client.ts';
export type { AppPage } from './pages.ts';
export {
  APP_CAPABILITIES,
  APPS_EXTENSION,
  isToolFor,
  PAGE_TYPE,
  type PageCsp,
  type PageMeta,
  pageUriOf,
  showsPages,
  type ToolUser,
} from './protocol.ts';
export { type AppParts, appTool } from './server.ts';
