import { drawChart } from '../../dist/chart.js';

const bytes = (size) => (size >= 1e6 ? `${size / 1e6} MB` : size >= 1e3 ? `${size / 1e3} kB` : `${size} B`);

/** The transports suite as SVG: rate over payload size, one panel for each concurrency. */
export function drawTransports(rows, caption) {
  return drawChart({
    title: 'Echo calls a second, by transport and payload size',
    caption,
    xLabel: 'payload each way',
    formatX: bytes,
    points: rows.map(({ series, size, inFlight, results }) => ({
      series,
      panel: `${inFlight} in flight`,
      unit: 'rate',
      x: size,
      y: results[0].rate,
    })),
  });
}
