import { lockFileOf, ReleaseDesk, readConfig } from '../../../layers/host/index.ts';
import { amender, CONFIG_OPTIONS, takeConfigFile } from '../../arguments/config.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { EXIT, usageError } from '../../failure.ts';

/** What a subcommand takes after CONFIG, and whether it starts servers. One that does not needs none of their secrets. */
interface Needs {
  readonly words?: readonly string[];
  readonly optional?: number;
  readonly startsServers: boolean;
}

/** Does some work on the lock of CONFIG. `work` gets the words after CONFIG, and gives the exit code. */
export async function atDesk(
  invocation: Invocation,
  { words = [], optional = 0, startsServers }: Needs,
  work: (desk: ReleaseDesk, words: string[]) => Promise<number> | number,
): Promise<number> {
  const file = takeConfigFile(invocation, words, optional);
  const config = await amender(invocation)(await readConfig(file, { ...CONFIG_OPTIONS, rulesOnly: !startsServers }));
  // In the file, `startWait` is how long a gateway waits before it serves without a server.
  const limits = { ...config.limits, startWait: invocation.time('timeout') };
  const desk = await ReleaseDesk.open({ ...config, limits, lock: lockFileOf(file, config) });
  try {
    return (await Promise.race([work(desk, invocation.words.slice(1)), invocation.interrupted])) ?? EXIT.interrupted;
  } catch (error) {
    throw error instanceof TypeError ? usageError(error.message) : error;
  } finally {
    await desk.close();
  }
}
