// A workload is a request, what the server must offer for it (`setup`), and the check of its answer.
// It has several variants, so that an answer given to the wrong call fails the check.
import { deepStrictEqual } from 'node:assert';
import { FAILURE, greeting, priceOrder, QUESTION, record, WATCHED_URI } from './servers/catalog.js';
import { DOCUMENTS, pageOf, tableOf } from './servers/documents.js';

export const HANDSHAKE = '2025-11-25';
export const MODERN = '2026-07-28';

export function expect(actual, expected, what) {
  if (actual === expected) return;
  const [wanted, got] = [expected, actual].map((value) => String(JSON.stringify(value)).slice(0, 80));
  throw new Error(`Expected ${what} to be ${wanted}, got ${got}`);
}

function expectText({ result }, text, isError = false) {
  expect(result?.isError ?? false, isError, 'isError');
  expect(result?.content?.[0].text, text, 'the text');
}

/** Both copies must hold the value. Engines differ in the order of keys and in spacing. */
function expectStructured({ result }, value) {
  deepStrictEqual(result?.structuredContent, value);
  deepStrictEqual(JSON.parse(result.content[0].text), value);
}

const expectRefusal = ({ error, result }) => expect(Boolean(error ?? result.isError), true, 'a refusal');

/** Calls `name` with each of `inputs` in turn. `check(answer, input)` throws if the answer is wrong. */
function toolCall(name, inputs, check, more) {
  const params = inputs.map((input) => ({ name, arguments: input }));
  return {
    setup: { tools: [name] },
    method: 'tools/call',
    variants: inputs.length,
    params: (variant) => params[variant],
    check: (answer, variant) => check(answer, inputs[variant]),
    ...more,
  };
}

const letters = (count) => Array.from({ length: count }, (_, n) => String.fromCharCode(97 + n));
/** Parsed, so that each text is one flat string, as one read from a file or a socket would be. */
const texts = (length = 24, filler = 'The quick brown fox. ') =>
  letters(length > 100_000 ? 2 : 16).map((letter) =>
    JSON.parse(JSON.stringify({ text: letter.padEnd(length, filler).toWellFormed() })),
  );
const echoed = (answer, { text }) => expectText(answer, text);

const documents = Array.from({ length: DOCUMENTS }, (_, number) => ({ number }));

const orderFor = (id) => ({
  customer: { id, name: 'Example Ltd', address: { street: '12 Harbour Road', city: 'Hamburg', country: 'DE' } },
  lines: Array.from({ length: 12 }, (_, n) => ({
    sku: `SKU-${1000 + n}`,
    quantity: 1 + (n % 4),
    price: 2.25 + n,
    tags: ['stock', 'standard'],
  })),
});

/** Each takes the row's `size`, where it has a use for one. */
export const workloads = {
  echo: (length) => toolCall('echo', texts(length), echoed),

  unicode: (length) => toolCall('echo', texts(length, 'Grüße, мир, 世界, مرحبا 🙂 '), echoed),

  crowded: (tools) => toolCall('echo', texts(), echoed, { setup: { tools: ['echo'], fillers: tools - 1 } }),

  order: () =>
    toolCall(
      'order',
      letters(16).map((_, n) => orderFor(100 + n)),
      (answer, order) => expectStructured(answer, priceOrder(order)),
    ),

  page: () => toolCall('page', documents, (answer, { number }) => expectText(answer, pageOf(number))),

  table: () => toolCall('table', documents, (answer, { number }) => expectStructured(answer, tableOf(number))),

  /** One echo in a hundred is large. It counts for the rate, but the latencies are those of the small ones. */
  mixed(length) {
    const small = texts();
    const inputs = [...Array.from({ length: 99 }, (_, n) => small[n % small.length]), texts(length)[0]];
    return toolCall('echo', inputs, echoed, { untimedVariant: inputs.length - 1 });
  },

  image: (length) =>
    toolCall(
      'image',
      letters(2).map((letter) => ({
        data: Buffer.alloc((length / 4) * 3, `${letter}\xff\xfe\x00?`).toString('base64'),
      })),
      ({ result }, { data }) => expect(result?.content?.[0].data, data, 'the image'),
    ),

  progress: (steps) =>
    toolCall(
      'count',
      texts().map(({ text }) => ({ text, steps })),
      echoed,
      { progress: steps },
    ),

  /** An echo that an HTTP server has to stream, because one progress report comes first. */
  streamed: (length) =>
    toolCall(
      'count',
      texts(length).map(({ text }) => ({ text, steps: 1 })),
      echoed,
      { progress: 1 },
    ),

  input: () =>
    toolCall('ask', texts(), (answer) => expectText(answer, greeting('visitor')), {
      capabilities: { elicitation: { form: {} } },
      respond({ method, params }) {
        expect(method, 'elicitation/create', 'the request');
        expect(params.message, QUESTION, 'the question');
        return { action: 'accept', content: { name: 'visitor' } };
      },
    }),

  change: (subscribers) =>
    toolCall('touch', texts(), echoed, { setup: { tools: ['touch'], watched: true }, subscribers, uri: WATCHED_URI }),

  badArguments: () => toolCall('echo', [{ text: 42 }], expectRefusal),

  /** Every value has the right type, but one is below its minimum. */
  badOrder() {
    const order = orderFor(100);
    order.lines.at(-1).quantity = 0;
    return toolCall('order', [order], expectRefusal);
  },

  unknownTool: () => toolCall('absent', texts(), expectRefusal, { setup: { tools: ['echo'] } }),

  toolError: () => toolCall('fail', texts(), (answer) => expectText(answer, FAILURE, true)),

  list: (count) => ({
    setup: { tools: ['echo'], fillers: count - 1 },
    method: 'tools/list',
    variants: 1,
    params: () => ({}),
    check({ result }) {
      const usable = result?.tools?.filter(({ inputSchema }) => inputSchema.required.length === 1);
      expect(new Set(usable?.map(({ name }) => name)).size, count, 'the number of tools');
    },
  }),

  read(templates) {
    const variants = 16;
    const templateOf = (variant) => Math.floor(((variant + 0.5) / variants) * templates);
    return {
      setup: { templates },
      method: 'resources/read',
      variants,
      params: (variant) => ({ uri: `bench://tables/t${templateOf(variant)}/rows/${variant}` }),
      check: ({ result }, variant) =>
        expect(result?.contents?.[0].text, record(templateOf(variant), variant), 'the text'),
    };
  },

  prompt() {
    const names = letters(16);
    return {
      setup: { prompt: true },
      method: 'prompts/get',
      variants: names.length,
      params: (variant) => ({ name: 'greet', arguments: { name: names[variant] } }),
      check: ({ result }, variant) => expect(result?.messages?.[0].content.text, greeting(names[variant]), 'the text'),
    };
  },
};

/** The workload of a row, with the whole setup of its server. */
export function workloadOf(row) {
  const workload = workloads[row.workload](row.size);
  return { ...workload, setup: { ...workload.setup, ...row.setup, transport: row.transport } };
}
