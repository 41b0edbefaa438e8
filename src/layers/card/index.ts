// mcp-keel/card: server cards, which describe a server on HTTP before anybody connects.
export type { CardOptions, CardRemote, ServerCard } from './card.ts';
export { fetchServerCard } from './client.ts';
export { serverCard } from './server.ts';
