import { jsonSchemas } from '../servers/catalog.js';
import { DOCUMENTS, pageOf, tableOf } from '../servers/documents.js';
import { workloads } from '../workloads.js';

const numbers = (count) => Array.from({ length: count }, (_, n) => n);

function samplesOf(tool, textOf = () => '') {
  const { variants, params } = workloads[tool]();
  return numbers(variants).map((n) => ({ arguments: params(n).arguments, text: textOf(params(n).arguments) }));
}

/** What every peer reads at its start, so that all serve and send the same data. */
export const catalog = {
  schemas: jsonSchemas,
  pages: numbers(DOCUMENTS).map(pageOf),
  tables: numbers(DOCUMENTS).map(tableOf),
  samples: {
    echo: samplesOf('echo', ({ text }) => text),
    page: samplesOf('page', ({ number }) => pageOf(number)),
    order: samplesOf('order'),
    table: samplesOf('table'),
  },
};
