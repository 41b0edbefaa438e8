export type { Claims } from './claims.ts';
export type { ProtectOptions } from './options.ts';
export { type Protection, protect } from './protect.ts';
export type { ScopeOptions } from './scopes.ts';
