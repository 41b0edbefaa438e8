import { stringifyExact } from '../../../jsonrpc/exact-number.ts';
import type { InputRequest } from '../../../protocol/types/index.ts';

/**
 * A short text that stands for one question, so that a later round can tell whether it still asks the same.
 * The hash takes a random key each time. So whoever can steer a question's words, as a seller can with a price, cannot
 * choose two that look alike.
 */
export function fingerprint(question: InputRequest, key: number = Math.floor(Math.random() * 2 ** 30)): string {
  const text = question.method + stringifyExact(question.params);
  const firstFactor = Math.imul(key, 0x9e37_79b2) | 1;
  const secondFactor = Math.imul(key ^ 0x5bd1_e995, 0x85eb_ca6a) | 1;
  let first = text.length;
  let second = key;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    first = Math.imul(first ^ (first >>> 15) ^ unit, firstFactor);
    second = Math.imul(second ^ (second >>> 13) ^ unit, secondFactor);
  }
  // Small integers are the quickest to write.
  return `${key}.${first >>> 2}.${second >>> 2}`;
}

export function hasFingerprint(question: InputRequest, known: unknown): boolean {
  return typeof known === 'string' && fingerprint(question, Number.parseInt(known, 10)) === known;
}
