// Runs inside each runtime, bundled with one engine. The host keeps the time, as some runtimes have no usable clock.
import * as engine from 'engine';

const REVISION = '2025-06-18';
const message = (fields) => JSON.stringify({ jsonrpc: '2.0', ...fields });

/** Each gives a function that delivers a message, and gives the text of its answer if it has an id. */
const channels = {
  async text() {
    let answered;
    const receive = await engine.attach((text) => answered(text));
    return (text, id) =>
      new Promise((resolve) => {
        answered = resolve;
        receive(text);
        if (id === undefined) resolve();
      });
  },
  fetch() {
    const handler = engine.fetchHandler();
    const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    return async (body) => {
      headers['content-length'] = `${body.length}`;
      const response = await handler(new Request('http://localhost/mcp', { method: 'POST', headers, body }));
      const session = response.headers.get('mcp-session-id');
      if (session) headers['mcp-session-id'] = session;
      headers['mcp-protocol-version'] = REVISION;
      const text = await response.text();
      return text.startsWith('{') ? text : /^data: (\{.*)/m.exec(text)?.[1];
    };
  },
};

let deliver;
let calls;
let id = 0;

/** Makes a server, and shakes hands. Each of `variants` is the params of a call, and a text that its answer holds. */
export async function open({ channel, variants }) {
  calls = variants;
  deliver = await channels[channel]();
  const params = { protocolVersion: REVISION, capabilities: {}, clientInfo: { name: 'bench', version: '1.0.0' } };
  await deliver(message({ id: ++id, method: 'initialize', params }), id);
  await deliver(message({ method: 'notifications/initialized' }));
}

/** Makes some calls, one at a time, and checks each answer. */
export async function run(count) {
  for (let made = 0; made < count; made++) {
    const [params, expected] = calls[++id % calls.length];
    const answer = await deliver(`{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":${params}}`, id);
    if (!answer.includes(expected) || !answer.includes(`"id":${id}`)) throw new Error(`Wrong answer: ${answer}`);
  }
}
