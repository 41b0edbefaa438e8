export { type BrowserSignInOptions, browserSignIn } from './browser.ts';
export { defaultStorePath, fileStore } from './file-store.ts';
