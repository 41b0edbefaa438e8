// Publishes a server card, and fetches it as a directory of servers would. Run it with: node docs/examples/card.js
import { Server } from 'mcp-keel';
import { fetchServerCard, serverCard } from 'mcp-keel/card';
import { serveHttp } from 'mcp-keel/node';

const server = new Server({ name: 'notes', version: '1.0.0', title: 'Notes', description: 'Keeps short notes' });
const { url, close } = await serveHttp(server, { port: 0, card: serverCard({ url: 'https://example.com/mcp' }) });

console.log(JSON.stringify(await fetchServerCard(url), null, 2));
await close();
