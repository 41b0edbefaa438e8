import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { addAbortSignal } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { fileError } from './failure.ts';

/** Reads a UTF-8 file, or stdin for `-`. */
export async function readText(file: string, signal: AbortSignal): Promise<string> {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(
      await (file === '-' ? buffer(addAbortSignal(signal, process.stdin)) : readFile(file)),
    );
  } catch (cause) {
    throw fileError(file === '-' ? 'stdin' : file, cause);
  }
}

/** Throws now if a file could not be written later, when the work is done. It leaves the file as it is. */
export function checkWritable(file: string): void {
  try {
    if (statSync(file, { throwIfNoEntry: false })?.isDirectory()) throw { code: 'EISDIR' };
    accessSync(existsSync(file) ? file : dirname(file), constants.W_OK);
  } catch (cause) {
    throw fileError(file, cause);
  }
}
