// Line charts as SVG, on log scales. The project's own benchmarks draw with it too.

/** One measurement. */
export interface Point {
  readonly series: string;
  /** The title of its panel. */
  readonly panel: string;
  /** Panels with the same unit share a scale. */
  readonly unit: string;
  readonly x: number;
  readonly y: number;
}

/** What to draw. Points at zero are left out, as a log scale has no place for them. */
export interface Chart {
  readonly title: string;
  readonly caption: string;
  readonly points: readonly Point[];
  readonly xLabel: string;
  readonly formatX?: (x: number) => string;
}

// Colours that stay apart for colour-blind readers; the dashes tell the lines apart without them.
const COLOURS = ['#222222', '#0072b2', '#009e73', '#d55e00', '#cc79a7'];
const DASHES = ['none', 'none', '6 4', 'none', '6 4', '2 3'];
const PANEL = { width: 240, height: 280, gap: 40, axis: 40, left: 76, inset: 20 };
const MARGIN = 16;
const LEGEND = { top: 70, rowHeight: 20, swatch: 34, gap: 24, characterWidth: 6.6 };
const MIDDLE = 'text-anchor="middle"';

const unique = <Value>(values: Value[]): Value[] => [...new Set(values)];
const number = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 8 });
const escaped = (content: string): string =>
  content.replace(/[\p{Cc}\ufffe\uffff]/gu, ' ').replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const text = (x: number, y: number, content: string, attributes = ''): string =>
  `<text x="${x}" y="${y}" ${attributes}>${escaped(content)}</text>`;
const colour = (index: number): string => COLOURS[index % COLOURS.length] as string;
const stroke = (index: number): string =>
  `fill="none" stroke="${colour(index)}" stroke-width="2" stroke-dasharray="${DASHES[index % DASHES.length]}"`;

/** Draws panels side by side, with one line in each for every series. */
export function drawChart({ title, caption, points: all, xLabel, formatX = number }: Chart): string {
  const { width, height, gap, axis, left, inset } = PANEL;
  const points = all.filter(({ y }) => y > 0).sort((a, b) => a.x - b.x);
  const series = unique(all.map((point) => point.series));
  const xs = unique(points.map(({ x }) => x));
  let right = left - gap;
  const panels = [...new Map(all.map(({ panel, unit }) => [panel, unit]))].map(([name, unit], index, list) => {
    const hasAxis = unit !== list[index - 1]?.[1];
    const start = right + gap + (hasAxis && index > 0 ? axis : 0);
    right = start + width;
    return { name, unit, hasAxis, start };
  });

  const parts = [text(MARGIN, 28, title, 'font-size="16" font-weight="600"'), text(MARGIN, 47, caption, 'fill="#555"')];
  let [legendX, legendY] = [MARGIN, LEGEND.top];
  series.forEach((name, index) => {
    const length = Math.ceil(LEGEND.swatch + name.length * LEGEND.characterWidth);
    if (legendX > MARGIN && legendX + length > right) [legendX, legendY] = [MARGIN, legendY + LEGEND.rowHeight];
    parts.push(
      `<path d="M${legendX} ${legendY}h28" ${stroke(index)}/>`,
      text(legendX + LEGEND.swatch, legendY + 4, name),
    );
    legendX += length + LEGEND.gap;
  });

  const top = legendY + 42;
  const [first = 1, last = 1] = [xs[0], xs.at(-1)];
  for (const { name, unit, hasAxis, start } of panels) {
    const exponents = points.filter((point) => point.unit === unit).map(({ y }) => Math.log10(y));
    const low = exponents.length > 0 ? Math.floor(Math.min(...exponents)) : 0;
    const high = Math.max(Math.ceil(Math.max(...exponents)), low + 1);
    const yOf = (y: number) => Math.round(top + height * (1 - (Math.log10(y) - low) / (high - low)));
    const along = (x: number) => (first === last ? 0.5 : Math.log(x / first) / Math.log(last / first));
    const xOf = (x: number) => Math.round(start + inset + (width - 2 * inset) * along(x));
    parts.push(text(start + width / 2, top - 10, name, `${MIDDLE} font-weight="600"`));
    for (let exponent = low; exponent <= high; exponent++) {
      for (const step of high - low <= 2 && exponent < high ? [1, 2, 5] : [1]) {
        const level = step * 10 ** exponent;
        parts.push(`<path d="M${start} ${yOf(level)}h${width}" stroke="#ddd"/>`);
        if (hasAxis) parts.push(text(start - 8, yOf(level) + 4, number(level), 'text-anchor="end"'));
      }
    }
    for (const x of xs) parts.push(text(xOf(x), top + height + 18, formatX(x), MIDDLE));
    parts.push(text(start + width / 2, top + height + 38, xLabel, `${MIDDLE} fill="#555"`));
    series.forEach((each, index) => {
      const line = points.filter((point) => point.series === each && point.panel === name);
      parts.push(`<polyline points="${line.map(({ x, y }) => `${xOf(x)},${yOf(y)}`).join(' ')}" ${stroke(index)}/>`);
      for (const { x, y } of line) parts.push(`<circle cx="${xOf(x)}" cy="${yOf(y)}" r="3" fill="${colour(index)}"/>`);
    });
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${right + 20} ${top + height + 54}" font-family="system-ui, sans-serif" font-size="12" fill="#222" role="img">`,
    `<title>${escaped(title)}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...parts,
    '</svg>\n',
  ].join('\n');
}
