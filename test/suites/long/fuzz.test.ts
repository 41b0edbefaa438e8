// The fuzz tests again, with many more cases, and others than in `npm test`.
process.env.FUZZ_SEED ??= '2';
process.env.FUZZ_TIMES ??= '10';

await import('../../unit/fuzz/messages.test.ts');
await import('../../unit/fuzz/http.test.ts');
await import('../../unit/fuzz/sealed-state.test.ts');
await import('../../unit/fuzz/uri-templates.test.ts');
await import('../../unit/fuzz/files.test.ts');
