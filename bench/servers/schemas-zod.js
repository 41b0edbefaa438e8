import { z } from 'zod';

/** The catalog's schemas in Zod. */
export const schemas = {
  text: z.object({ text: z.string() }),
  image: z.object({ data: z.string() }),
  steps: z.object({ text: z.string(), steps: z.int() }),
  person: z.object({ name: z.string() }),
  order: z.object({
    customer: z.object({
      id: z.int().min(1),
      name: z.string().min(1),
      address: z.object({ street: z.string(), city: z.string(), country: z.enum(['DE', 'FR', 'US']) }),
    }),
    lines: z
      .array(
        z.object({ sku: z.string(), quantity: z.int().min(1), price: z.number().min(0), tags: z.array(z.string()) }),
      )
      .min(1),
  }),
  receipt: z.object({ customer: z.int(), items: z.int(), total: z.number() }),
  document: z.object({ number: z.int().min(0) }),
  table: z.object({
    rows: z.array(
      z.object({ id: z.int(), name: z.string(), city: z.string(), balance: z.number(), active: z.boolean() }),
    ),
  }),
  search: z.object({
    query: z.string().describe('What to look for'),
    limit: z.number().optional(),
    exact: z.boolean().optional(),
  }),
};
