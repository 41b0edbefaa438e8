import type { Progress } from '../../core.ts';
import { figure, jsonLine, note, oneLine, showStatus } from './terminal.ts';

const WIDTH = 24;
const FRAME_MS = 100;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
/** The first frames are not drawn, so that the bar does not flicker for a quick answer. */
const FRAMES_UNSEEN = 2;
/** Where there is no terminal, reports become lines, at most this often. */
const LINE_INTERVAL_MS = 1000;

/** Shows on stderr that a request is under way, and how far it has come. */
export class ProgressBar {
  /** Set while a question has the terminal. */
  isPaused = false;
  readonly #asJson: boolean;
  #latest: Progress | undefined;
  #timer: NodeJS.Timeout | undefined;
  #frames = 0;
  #startedAt = 0;
  #lastLineAt = -Infinity;

  constructor(asJson: boolean) {
    this.#asJson = asJson;
  }

  start(): void {
    this.#startedAt = performance.now();
    if (process.stderr.isTTY) this.#timer = setInterval(() => this.#draw(), FRAME_MS);
  }

  readonly update = (report: Progress): void => {
    this.#latest = report;
    if (process.stderr.isTTY || performance.now() - this.#lastLineAt < LINE_INTERVAL_MS) return;
    this.#lastLineAt = performance.now();
    const { progress, total, message } = report;
    if (this.#asJson) process.stderr.write(jsonLine({ progress, total, message }));
    else
      note(
        `progress: ${figure(progress)}${hasTotal(report) ? `/${figure(total)}` : ''} ${oneLine(message, 200)}`.trim(),
      );
  };

  stop(): void {
    clearInterval(this.#timer);
    showStatus('');
  }

  #draw(): void {
    if (this.isPaused || ++this.#frames <= FRAMES_UNSEEN) return;
    const latest = this.#latest;
    let gauge = `${SPINNER[this.#frames % SPINNER.length]}${latest ? ` ${figure(latest.progress)}` : ''}`;
    if (latest && hasTotal(latest)) {
      const share = Math.min(Math.max(latest.progress / latest.total, 0), 1);
      gauge = `${'█'.repeat(Math.round(share * WIDTH)).padEnd(WIDTH, '░')} ${Math.floor(share * 100)}%`;
    }
    showStatus(`${gauge}  ${Math.floor((performance.now() - this.#startedAt) / 1000)}s  ${oneLine(latest?.message)}`);
  }
}

function hasTotal(report: Progress): report is Progress & { total: number } {
  return typeof report.total === 'number' && report.total > 0;
}
