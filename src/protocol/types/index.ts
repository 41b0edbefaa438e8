export * from './common.ts';
export type * from './content.ts';
export type * from './features.ts';
export type * from './input.ts';
