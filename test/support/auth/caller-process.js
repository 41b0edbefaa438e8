// node caller-process.js URL STORE: connects, and makes five calls at once for each message from its parent.
import { connect } from 'mcp-keel/node';
import { browserSignIn, fileStore } from 'mcp-keel/oauth/node';

const [url, path] = process.argv.slice(2);
const client = await connect({ url, auth: browserSignIn({ store: fileStore(path) }) }, { name: 'app', version: '1' });
process.on('message', async () => {
  const calls = Array.from({ length: 5 }, () => client.callTool({ name: 'whoami', arguments: {} }));
  process.send((await Promise.all(calls)).map(({ content }) => JSON.parse(content[0].text).subject));
});
process.on('disconnect', () => client.close());
process.send('connected');
