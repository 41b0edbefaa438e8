// What the client of a soak does. Each step checks its own result.
import assert from 'node:assert/strict';

const call = (client, name, args, options) => client.callTool({ name, arguments: args }, options);
const textOf = (result) => result.content[0].text;
const LARGE = 'ü漢😀'.repeat(8000);

async function echo(client, serial) {
  const text = serial % 40 === 0 ? LARGE : `text ${serial}`;
  assert.deepEqual(JSON.parse(textOf(await call(client, 'echo', { text }))), { text });
}

/** One signal for the whole soak, as an application's shutdown signal would be. */
const lifelong = new AbortController().signal;

export const STEPS = [
  echo,
  echo,
  echo,
  async function failing(client, serial) {
    assert.equal((await call(client, 'fail', {}, { signal: lifelong })).isError, true);
    await assert.rejects(call(client, `missing${serial}`), { kind: 'protocol' });
  },
  async function reporting(client) {
    let reports = 0;
    await call(client, 'report', {}, { onProgress: () => reports++, signal: lifelong });
    assert.equal(reports, 3);
  },
  async function cancelled(client) {
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    await assert.rejects(call(client, 'wait', {}, options), { kind: 'cancelled' });
  },
  async function timedOut(client) {
    await assert.rejects(call(client, 'wait', {}, { timeout: 5 }), { kind: 'timeout' });
  },
  async function asking(client) {
    assert.equal(textOf(await call(client, 'ask')), 'sampled');
  },
  async function reading(client, serial) {
    assert.equal((await client.readResource({ uri: `notes://${serial}` })).contents[0].text, `${serial}`);
    const { messages } = await client.getPrompt({ name: 'greet', arguments: { who: `${serial}` } });
    assert.equal(messages[0].content.text, `Hello, ${serial}`);
  },
  async function subscribing(client, serial) {
    const uri = `notes://${serial}`;
    let hear;
    const heard = new Promise((resolve) => {
      hear = resolve;
    });
    const subscription = await client.listen({ resourceSubscriptions: [uri] }, hear);
    await call(client, 'touch', { text: uri });
    assert.equal((await heard).params.uri, uri);
    await subscription.close();
  },
];

/** Has the server replace a tool by one with a new name and another schema, which both ends then check. */
export async function revise(client) {
  const name = textOf(await call(client, 'revise'));
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === name));
  assert.deepEqual((await call(client, name, { count: 1 })).structuredContent, { count: 1 });
}

export const serverBytes = async (client) => Number(textOf(await call(client, 'heap')));

export const CALLBACKS = {
  sample: async () => ({ role: 'assistant', model: 'none', content: { type: 'text', text: 'sampled' } }),
  listRoots: () => [],
  onLog() {},
};
