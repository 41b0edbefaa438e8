// Colours that stay apart for colour-blind readers; the dashes tell the lines apart without them.
const STYLES = [
  ['#222222', ''],
  ['#0072b2', ''],
  ['#009e73', '6 4'],
  ['#d55e00', ''],
  ['#cc79a7', '6 4'],
];
const PANEL = { width: 240, height: 280, gap: 40, left: 76, top: 112, inset: 20 };

const unique = (values) => [...new Set(values)];
const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${content}</text>`;
const bytes = (size) => (size >= 1e6 ? `${size / 1e6} MB` : size >= 1e3 ? `${size / 1e3} kB` : `${size} B`);

/** The transports suite as SVG: rate over payload size, both on log scales, one panel for each concurrency. */
export function drawTransports(rows, caption) {
  const points = rows.map(({ series, size, inFlight, results }) => ({ series, size, inFlight, rate: results[0].rate }));
  const [series, sizes, panels] = ['series', 'size', 'inFlight'].map((key) =>
    unique(points.map((point) => point[key])),
  );
  const exponents = points.map(({ rate }) => Math.log10(rate));
  const [low, high] = [Math.floor(Math.min(...exponents)), Math.ceil(Math.max(...exponents))];
  const { width, height, gap, left, top, inset } = PANEL;
  const y = (rate) => Math.round(top + height * (1 - (Math.log10(rate) - low) / (high - low)));
  const stroke = (index) =>
    `fill="none" stroke="${STYLES[index][0]}" stroke-width="2" stroke-dasharray="${STYLES[index][1] || 'none'}"`;
  const middle = 'text-anchor="middle"';

  const parts = [
    text(16, 28, 'Echo calls a second, by transport and payload size', 'font-size="16" font-weight="600"'),
    text(16, 47, caption, 'fill="#555"'),
  ];
  series.forEach((name, index) => {
    const x = 16 + index * 130;
    parts.push(`<path d="M${x} 70h28" ${stroke(index)}/>`, text(x + 34, 74, name));
  });
  panels.forEach((inFlight, panel) => {
    const start = left + panel * (width + gap);
    const x = (size) =>
      Math.round(start + inset + ((width - 2 * inset) * Math.log(size / sizes[0])) / Math.log(sizes.at(-1) / sizes[0]));
    parts.push(text(start + width / 2, top - 10, `${inFlight} in flight`, `${middle} font-weight="600"`));
    for (let exponent = low; exponent <= high; exponent++) {
      const rate = 10 ** exponent;
      parts.push(`<path d="M${start} ${y(rate)}h${width}" stroke="#ddd"/>`);
      if (panel === 0) parts.push(text(start - 8, y(rate) + 4, rate.toLocaleString('en-US'), 'text-anchor="end"'));
    }
    for (const size of sizes) parts.push(text(x(size), top + height + 18, bytes(size), middle));
    parts.push(text(start + width / 2, top + height + 38, 'payload each way', `${middle} fill="#555"`));
    series.forEach((name, index) => {
      const line = points.filter((point) => point.series === name && point.inFlight === inFlight);
      parts.push(
        `<polyline points="${line.map(({ size, rate }) => `${x(size)},${y(rate)}`).join(' ')}" ${stroke(index)}/>`,
      );
      for (const { size, rate } of line)
        parts.push(`<circle cx="${x(size)}" cy="${y(rate)}" r="3" fill="${STYLES[index][0]}"/>`);
    });
  });
  const box = `0 0 ${left + panels.length * (width + gap) - gap + 20} ${top + height + 54}`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="${box}" font-family="system-ui, sans-serif" font-size="12" fill="#222" role="img">`,
    '<title>Echo calls a second, by transport and payload size</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...parts,
    '</svg>\n',
  ].join('\n');
}
