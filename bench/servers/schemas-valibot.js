import * as v from 'valibot';

const integer = (...checks) => v.pipe(v.number(), v.integer(), ...checks);

/** The catalog's schemas in Valibot. */
export const schemas = {
  text: v.object({ text: v.string() }),
  image: v.object({ data: v.string() }),
  steps: v.object({ text: v.string(), steps: integer() }),
  person: v.object({ name: v.string() }),
  order: v.object({
    customer: v.object({
      id: integer(v.minValue(1)),
      name: v.pipe(v.string(), v.minLength(1)),
      address: v.object({ street: v.string(), city: v.string(), country: v.picklist(['DE', 'FR', 'US']) }),
    }),
    lines: v.pipe(
      v.array(
        v.object({
          sku: v.string(),
          quantity: integer(v.minValue(1)),
          price: v.pipe(v.number(), v.minValue(0)),
          tags: v.array(v.string()),
        }),
      ),
      v.minLength(1),
    ),
  }),
  receipt: v.object({ customer: integer(), items: integer(), total: v.number() }),
  document: v.object({ number: integer(v.minValue(0)) }),
  table: v.object({
    rows: v.array(
      v.object({ id: integer(), name: v.string(), city: v.string(), balance: v.number(), active: v.boolean() }),
    ),
  }),
  search: v.object({
    query: v.pipe(v.string(), v.description('What to look for')),
    limit: v.optional(v.number()),
    exact: v.optional(v.boolean()),
  }),
};
