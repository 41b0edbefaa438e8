// node bench/languages/chart.js: draws docs/languages.svg from the saved results, and prints them as Markdown.
import { writeFileSync } from 'node:fs';
import { pathOf } from '../harness/child.js';
import { number } from '../harness/report.js';
import { readResults } from './results.js';

const COLUMNS = 4;
const [MARGIN, LABELS, PANEL, VALUE, BAR_PITCH] = [16, 100, 205, 62, 19];
const COLOURS = { ours: '#0072b2', peer: '#a8a8a8' };

const all = Object.values(readResults());
const compared = all.filter(({ goal }) => goal);
if (compared.length === 0) throw new Error('There are no results yet. Run npm run bench:languages first.');
for (const { id, results } of all) {
  for (const { name, failed } of results) if (failed) throw new Error(`${name} failed in ${id}. Run that suite again.`);
}

const groupBy = (items, keyOf) =>
  [...new Set(items.map(keyOf))].map((key) => items.filter((item) => keyOf(item) === key));
const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${content}</text>`;

/** One row as bars from zero, on a scale of its own. */
function drawPanel({ suiteTitle, title, results }, left, top) {
  const fastest = Math.max(...results.map(({ rate }) => rate));
  return [
    text(left, top, `${suiteTitle}: ${title}`, 'font-weight="600"'),
    ...results.flatMap(({ role, rate }, index) => {
      const y = top + 9 + index * BAR_PITCH;
      const width = Math.max(1, Math.round(((PANEL - VALUE) * rate) / fastest));
      return [
        `<rect x="${left}" y="${y}" width="${width}" height="14" fill="${COLOURS[role]}"/>`,
        text(left + width + 4, y + 11, number(rate)),
      ];
    }),
  ];
}

function drawChart(rows) {
  const title = 'Calls a second on one core: more is better';
  const [{ machine, timing }] = rows;
  const caption = `${machine}; median of ${timing.rounds} rounds of ${timing.seconds} s. Each panel has its own scale.`;
  const parts = [text(MARGIN, 28, title, 'font-size="16" font-weight="600"'), text(MARGIN, 47, caption, 'fill="#555"')];
  let top = 80;
  for (const band of groupBy(rows, ({ suite }) => (suite.startsWith('client') ? 'client' : suite))) {
    const { results } = band[0];
    parts.push(...results.map((result, index) => text(MARGIN, top + 20 + index * BAR_PITCH, result.title)));
    parts.push(...band.flatMap((row, index) => drawPanel(row, MARGIN + LABELS + index * PANEL, top)));
    top += results.length * BAR_PITCH + 40;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${2 * MARGIN + LABELS + COLUMNS * PANEL} ${top - 20}" font-family="system-ui, sans-serif" font-size="12" fill="#222" role="img">`,
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...parts,
    '</svg>\n',
  ].join('\n');
}

/** A suite with a line for each subject. A process serves all rows, so it has one peak. */
function markdownOf(rows) {
  const [{ suiteTitle, revision, goal, results }] = rows;
  const lines = [
    [`${suiteTitle}, ${revision}`, ...rows.map(({ title }) => title), 'peak MB'],
    ['---', ...rows.map(() => '--:'), '--:'],
    ...results.map(({ name, title = name }, index) => [
      title,
      ...rows.map(({ results }) => `${number(results[index].rate)} (${number(results[index].cpuUs)} µs)`),
      number(rows.at(-1).results[index].peakMb),
    ]),
  ];
  if (goal) lines.push(['× the fastest peer', ...rows.map(({ timesPeer }) => timesPeer.toFixed(2)), '']);
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

writeFileSync(pathOf('../docs/languages.svg'), drawChart(compared));
for (const rows of groupBy(all, ({ suite }) => suite)) console.log(`${markdownOf(rows)}\n`);
console.error('Drew docs/languages.svg');
