// Makers of nearly right input. FUZZ_SEED picks other cases, and FUZZ_TIMES multiplies their number.
import fc from 'fast-check';

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const TIMES = Number(process.env.FUZZ_TIMES ?? 1);

/** Fails with the smallest input that it can find for which `check` throws. */
export async function forAll<T>(runs: number, input: fc.Arbitrary<T>, check: (value: T) => unknown) {
  const property = fc.asyncProperty(input, async (value) => void (await check(value)));
  await fc.assert(property, { seed: SEED, numRuns: runs * TIMES, includeErrorInReport: true });
}

const AWKWARD = [
  '',
  ' ',
  '\n',
  '\r',
  '\t',
  '\0',
  '"',
  '\\',
  '%',
  '\ufeff',
  '\u2028',
  'é',
  '😀',
  '__proto__',
  'toString',
];

export const anyText = fc.oneof(
  fc.constantFrom(...AWKWARD),
  fc.string(),
  fc.string({ unit: 'grapheme', maxLength: 6 }),
);

export const anyJson = fc.oneof(
  fc.constantFrom(null, true, 0, -1, 1.5, 1e30, [], {}, [null], [[]], { toString: 1, valueOf: 1 }),
  anyText,
  fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value))),
);

/** Text made of the pieces that a grammar cares about. */
export const textFrom = (pieces: readonly string[], maxLength = 12) =>
  fc.array(fc.constantFrom(...pieces), { maxLength }).map((chosen) => chosen.join(''));

/** A function that makes a few slips in a text: it drops, repeats and inserts. */
export function slips(pieces: readonly string[] = AWKWARD) {
  const slip = fc.tuple(fc.noBias(fc.nat(99_999)), fc.integer({ min: -8, max: 8 }), fc.constantFrom('', ...pieces));
  return fc.array(slip, { minLength: 1, maxLength: 3 }).map((all) => (original: string) => {
    let text = original;
    for (const [place, dropped, inserted] of all) {
      const at = place % (text.length + 1);
      text = text.slice(0, at) + inserted + text.slice(Math.max(at + dropped, 0));
    }
    return text;
  });
}

export const misspelt = (samples: readonly string[], pieces?: readonly string[]) =>
  fc.tuple(fc.constantFrom(...samples), slips(pieces)).map(([sample, slip]) => slip(sample));

/** One of the samples, with any value or none in the place of one or two of its members. */
export function misshapen(samples: readonly unknown[]) {
  const placesIn = (value: any): [any, string][] =>
    Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, member]) => [
      [value, key] as [any, string],
      ...placesIn(member),
    ]);
  const change = fc.tuple(fc.noBias(fc.nat(9999)), fc.option(anyJson, { nil: undefined }));
  return fc
    .tuple(fc.noBias(fc.constantFrom(...samples)), fc.array(change, { minLength: 1, maxLength: 2 }))
    .map(([sample, changes]): any => {
      const copy = structuredClone(sample);
      const places = placesIn(copy);
      for (const [place, value] of changes) {
        const [holder, key] = places[place % places.length]!;
        holder[key] = value;
      }
      return JSON.parse(JSON.stringify(copy));
    });
}
