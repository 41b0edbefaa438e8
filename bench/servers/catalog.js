// What every server offers, and the work that its handlers do. Each engine's file only wires these up.
import { pageOf, tableOf } from './documents.js';

export const INFO = { name: 'bench', version: '1.0.0' };
export const WATCHED_URI = 'bench://watched';
export const QUESTION = 'Who is there?';
export const FAILURE = 'The item is out of stock';
/** Given to each peer whose default limit is below the largest payload. */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

const object = (properties, required = Object.keys(properties)) => ({ type: 'object', properties, required });
const string = { type: 'string' };

/** By name. schemas-zod.js and schemas-valibot.js say the same in those libraries. */
export const jsonSchemas = {
  text: object({ text: string }),
  image: object({ data: string }),
  steps: object({ text: string, steps: { type: 'integer' } }),
  person: object({ name: string }),
  order: object({
    customer: object({
      id: { type: 'integer', minimum: 1 },
      name: { type: 'string', minLength: 1 },
      address: object({ street: string, city: string, country: { type: 'string', enum: ['DE', 'FR', 'US'] } }),
    }),
    lines: {
      type: 'array',
      minItems: 1,
      items: object({
        sku: string,
        quantity: { type: 'integer', minimum: 1 },
        price: { type: 'number', minimum: 0 },
        tags: { type: 'array', items: string },
      }),
    },
  }),
  receipt: object({ customer: { type: 'integer' }, items: { type: 'integer' }, total: { type: 'number' } }),
  document: object({ number: { type: 'integer', minimum: 0 } }),
  table: object({
    rows: {
      type: 'array',
      items: object({
        id: { type: 'integer' },
        name: string,
        city: string,
        balance: { type: 'number' },
        active: { type: 'boolean' },
      }),
    },
  }),
  search: object(
    {
      query: { type: 'string', description: 'What to look for' },
      limit: { type: 'number' },
      exact: { type: 'boolean' },
    },
    ['query'],
  ),
};

export const textResult = (text) => ({ content: [{ type: 'text', text }] });
export const imageResult = (data) => ({ content: [{ type: 'image', mimeType: 'image/png', data }] });
export const failedResult = () => ({ ...textResult(FAILURE), isError: true });
export const structuredResult = (structuredContent) => ({
  content: [{ type: 'text', text: JSON.stringify(structuredContent) }],
  structuredContent,
});
export const promptResult = (text) => ({ messages: [{ role: 'user', content: { type: 'text', text } }] });

export const greeting = (name) => `Hello, ${name}`;
export const record = (table, id) => `Row ${id} of table ${table}`;

export function priceOrder({ customer, lines }) {
  let items = 0;
  let total = 0;
  for (const line of lines) {
    items += line.quantity;
    total += line.quantity * line.price;
  }
  return { customer: customer.id, items, total };
}

const schemasOf = {
  echo: { input: 'text' },
  order: { input: 'order', output: 'receipt' },
  page: { input: 'document' },
  table: { input: 'document', output: 'table' },
  image: { input: 'image' },
  count: { input: 'steps' },
  ask: { input: 'text' },
  fail: { input: 'text' },
  touch: { input: 'text' },
};

/** The tools of a setup: `fillers` tools that are only listed, then the named ones. `kind` picks the handler. */
export function toolsOf({ tools = [], fillers = 0 }) {
  return [
    ...Array.from({ length: fillers }, (_, n) => ({
      name: `search_${n}`,
      description: `Searches collection ${n} and returns the entries that match best`,
      kind: 'search',
      input: 'search',
    })),
    ...tools.map((name) => ({ name, description: `The ${name} tool`, kind: name, ...schemasOf[name] })),
  ];
}

/** The resource templates of a setup. */
export const templatesOf = ({ templates = 0 }) =>
  Array.from({ length: templates }, (_, table) => ({
    table,
    name: `table_${table}`,
    uriTemplate: `bench://tables/t${table}/rows/{id}`,
  }));

/** Handlers that need nothing from their engine, returning results as the wire has them. */
export const plainHandlers = {
  echo: ({ text }) => textResult(text),
  search: ({ query }) => textResult(query),
  image: ({ data }) => imageResult(data),
  order: async (order) => structuredResult(priceOrder(order)),
  page: ({ number }) => textResult(pageOf(number)),
  table: ({ number }) => structuredResult(tableOf(number)),
  fail: failedResult,
};
