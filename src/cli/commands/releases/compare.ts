import { isObject, messageOf, parseExact, stringifyExact } from '../../../extend.ts';
import { describeDifference, type Sample } from '../../../layers/host/index.ts';
import type { Invocation } from '../../arguments/invocation.ts';
import { EXIT, usageError } from '../../failure.ts';
import { readText } from '../../files.ts';
import { counted, note, oneLine, print, printJson } from '../../terminal/terminal.ts';
import { atDesk } from './desk.ts';

const FORM = 'a JSON list such as [{"arguments":{"name":"value"}}], in which each may have the "result" to expect';

/** `mcp-keel compare` */
export function compare(invocation: Invocation): Promise<number> {
  return atDesk(
    invocation,
    { words: ['TOOL', 'SAMPLES'], startsServers: true },
    async (desk, [tool = '', file = '']) => {
      const [tenant, second] = invocation.all('tenant');
      if (second !== undefined) throw invocation.mistake('A comparison is made as one tenant');
      const { id, comparisons } = await desk.compare(tool, await readSamples(file, invocation.signal), tenant);
      const different = comparisons.filter(({ same }) => !same);
      if (invocation.json) printJson({ id, comparisons });
      else {
        for (const { arguments: values, differences } of different) {
          const lines = differences.length > 0 ? differences.map(describeDifference) : ['Neither could be reached'];
          print(oneLine(stringifyExact(values), 200), ...lines.map((line) => `  ${oneLine(line)}`));
        }
        note(
          `${id} answers alike in ${comparisons.length - different.length} of ${counted(comparisons.length, 'sample')}`,
        );
      }
      return different.length > 0 ? EXIT.failed : EXIT.ok;
    },
  );
}

async function readSamples(file: string, signal: AbortSignal): Promise<Sample[]> {
  const text = await readText(file, signal);
  let samples: unknown;
  try {
    samples = parseExact(text);
  } catch (error) {
    throw usageError(`${file} is not valid JSON (${oneLine(messageOf(error))}). It must be ${FORM}`);
  }
  const isSample = (each: unknown) => isObject(each) && isObject(each.arguments) && isObject(each.result ?? {});
  if (!Array.isArray(samples) || samples.length === 0 || !samples.every(isSample))
    throw usageError(`${file} must be ${FORM}`);
  return samples;
}
