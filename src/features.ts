// mcp-keel/features: the parts of a server, for `BaseServer.install`. What is not imported is in no bundle.

export { oldSse } from './http/sessions/old-sse.ts';
export { httpSessions } from './http/sessions/sessions.ts';
export { completion } from './server/features/completion.ts';
export { prompts } from './server/features/prompts.ts';
export { awaitedQuestions } from './server/features/questions/awaited.ts';
export { questions } from './server/features/questions/questions.ts';
export { replicas } from './server/features/replicas.ts';
export { resources } from './server/features/resources.ts';
export { subscriptions } from './server/features/subscriptions/subscriptions.ts';
export { tools } from './server/features/tools.ts';
