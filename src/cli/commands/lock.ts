import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { checkLock, describeDrift, lockFileOf, readLock, writeLock } from '../../layers/host/index.ts';
import { takeConfig } from '../arguments/config.ts';
import type { Invocation } from '../arguments/invocation.ts';
import { EXIT, fileError, usageError } from '../failure.ts';
import { readText } from '../files.ts';
import { counted, note, print, printJson, styled } from '../terminal/terminal.ts';

/** `mcp-keel lock` */
export async function lock(invocation: Invocation): Promise<number> {
  const { file, config } = await takeConfig(invocation);
  const lockFile = lockFileOf(file, config);
  const textOfLock = () => (existsSync(lockFile) ? readText(lockFile, invocation.signal) : undefined);
  const before = await textOfLock();
  const checked = await Promise.race([checkLock({ ...config, lock: lockFile }), invocation.interrupted]);
  if (!checked) return EXIT.interrupted;
  const { drift } = checked;
  const existed = existsSync(lockFile);
  const isCurrent = existed && drift.length === 0;
  const isOutdated = existed && (await readLock(lockFile)).lockVersion < checked.lock.lockVersion;
  const written = (!isCurrent || isOutdated) && !invocation.has('check');
  // Starting the servers takes seconds, and a withdrawal that was made meanwhile must not be written over.
  if (written && (await textOfLock()) !== before)
    throw usageError(`${lockFile} was changed while the servers were being read. Run the command again`);
  if (written) await writeLock(lockFile, checked.lock).catch((cause) => Promise.reject(fileError(lockFile, cause)));

  const tools = Object.keys(checked.lock.tools).length;
  const shown = relative('.', lockFile);
  if (invocation.json) printJson({ lockFile, written, tools, drift });
  else {
    for (const each of drift) print(styled(undefined, describeDrift(each)));
    if (written || isCurrent)
      note(`${written ? `Wrote ${shown}` : `${shown} is up to date`}: ${counted(tools, 'tool')}`);
    else
      note(
        `${existed ? `The servers differ from ${shown}` : `There is no ${shown}`}. To pin them as they are, run mcp-keel lock ${file}`,
        'red',
      );
  }
  if (isOutdated && !written)
    note(
      `${shown} pins tools alone. To pin prompts, resources and instructions too, run mcp-keel lock ${file}`,
      'yellow',
    );
  return written || isCurrent ? EXIT.ok : EXIT.failed;
}
