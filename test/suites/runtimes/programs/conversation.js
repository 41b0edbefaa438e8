// What a client and the reference server do over a real channel, in one revision of each era.

const REVISIONS = ['2025-11-25', '2026-07-28'];
const LONG_TEXT = 'é😀\n'.repeat(50_000);

const callbacks = {
  elicitForm: () => ({ action: 'accept', content: { name: 'Ada' } }),
  listRoots: () => [{ uri: 'file:///notes' }],
  sample: () => ({ role: 'assistant', model: 'm', content: { type: 'text', text: 'Roses' } }),
};

const say = async (client, name, args, options) =>
  (await client.callTool({ name, arguments: args }, options)).content[0].text;

/** Each feature, with the value that it must give. */
const FEATURES = {
  pages: [true, async (client) => (await client.listTools()).tools.length > 10],
  'long text': [true, async (client) => (await say(client, 'echo', { text: LONG_TEXT })) === LONG_TEXT],
  validation: [true, async (client) => (await client.callTool({ name: 'add', arguments: { a: 1, b: '2' } })).isError],
  'structured result': [
    { sum: 3 },
    async (client) => (await client.callTool({ name: 'add', arguments: { a: 1, b: 2 } })).structuredContent,
  ],
  progress: [
    [1, 2, 2.5],
    async (client) => {
      const seen = [];
      await say(client, 'count', {}, { onProgress: ({ progress }) => seen.push(progress) });
      return seen;
    },
  ],
  question: ['Hello, Ada', (client) => say(client, 'greet')],
  'questions in turn': ['file:///notes Roses', (client) => say(client, 'in-turn')],
  'calls at once': [
    ['Waited', 'Waited', 'Released'],
    async (client) => {
      const waiting = [say(client, 'wait'), say(client, 'wait')];
      let [isOver, released] = [false];
      Promise.allSettled(waiting).then(() => {
        isOver = true;
      });
      // Separate requests may arrive in any order.
      while (!isOver) released = await say(client, 'release');
      return [...(await Promise.all(waiting)), released];
    },
  ],
  subscription: [
    'note://readme',
    async (client) => {
      const uri = 'note://readme';
      let hear;
      const heard = new Promise((resolve) => {
        hear = resolve;
      });
      const subscription = await client.listen({ resourceSubscriptions: [uri] }, hear);
      await say(client, 'announce', { uri });
      const { params } = await heard;
      await subscription.close();
      return params.uri;
    },
  ],
};

const eachFeature = (pick) =>
  REVISIONS.flatMap((revision) => Object.keys(FEATURES).map((name) => [`${revision} ${name}`, pick(revision, name)]));

/** What `converse` gives when all is well. */
export const EXPECTED = Object.fromEntries(eachFeature((_, name) => FEATURES[name][0]));

/** Gives up on a feature that hangs, where there is a timer, so that the others are still tried. */
function inTime(promise) {
  if (!globalThis.setTimeout) return promise;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error('No outcome in time')), 10_000);
    promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Tries every feature. `connect(info, options)` gives a connected client. */
export async function converse(connect) {
  const outcome = {};
  for (const revision of REVISIONS) {
    const client = await connect({ name: 'app', version: '1.0.0' }, { revisions: [revision], ...callbacks });
    for (const [name, [, attempt]] of Object.entries(FEATURES)) {
      outcome[`${revision} ${name}`] = await inTime(attempt(client)).catch(String);
    }
    await client.close();
  }
  return outcome;
}
