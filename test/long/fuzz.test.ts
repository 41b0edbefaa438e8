// The fuzz tests again, with many more cases, and others than in `npm test`.
process.env.FUZZ_SEED ??= '2';
process.env.FUZZ_TIMES ??= '10';

await import('../fuzz/messages.test.ts');
await import('../fuzz/http.test.ts');
await import('../fuzz/sealed-state.test.ts');
await import('../fuzz/uri-templates.test.ts');
await import('../fuzz/files.test.ts');
