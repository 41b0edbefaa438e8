import { plainHandlers } from '../servers/catalog.js';

/** What every engine offers here. `input` and `output` name schemas of the catalog. */
export const TOOLS = {
  echo: { input: 'text', handler: plainHandlers.echo },
  order: { input: 'order', output: 'receipt', handler: plainHandlers.order },
};
