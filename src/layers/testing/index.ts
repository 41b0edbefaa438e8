// mcp-keel/testing: a client for any server in one line, and wire transcripts. It needs nothing beyond ES2022.
export { clientSubject } from './client-subject.ts';
export type { Mismatch } from './match.ts';
export type { Pattern, PatternMember } from './pattern.ts';
export { type Recorded, recording } from './recording.ts';
export { type Difference, type ReplayOptions, type Report, replay } from './replay.ts';
export { type Observer, type Subject, type SubjectChannel, serverSubject } from './subject.ts';
export { type TestClientOptions, testClient } from './test-client.ts';
export { parseTranscript, type Step, type Transcript } from './transcript.ts';
export type { Timers } from './waiter.ts';
export { writeTranscript } from './write.ts';
