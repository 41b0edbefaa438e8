import { statSync } from 'node:fs';

/**
 * Tells whether files have changed, by looking at them. The system's events would miss a change on a network drive, and
 * one that is made by moving a symbolic link, as Kubernetes does for a mounted ConfigMap or Secret.
 */
export class FileWatch {
  readonly #read = new Map<string, string>();
  #lastLook = '';

  /** Call it just before a file is read, so that no change after the reading is missed. */
  note(file: string): void {
    this.#read.set(file, stateOf(file));
  }

  clear(): void {
    this.#read.clear();
  }

  get hasChanged(): boolean {
    return [...this.#read].some(([file, state]) => stateOf(file) !== state);
  }

  /** Whether they have changed, and stayed so since the last call. An editor may save in several steps. */
  hasSettledOnChange(): boolean {
    const before = this.#lastLook;
    this.#lastLook = [...this.#read.keys()].map(stateOf).join();
    return this.#lastLook === before && this.#lastLook !== [...this.#read.values()].join();
  }
}

function stateOf(file: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(file);
    return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch (error) {
    return `${(error as NodeJS.ErrnoException).code}`;
  }
}
