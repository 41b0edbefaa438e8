// How much memory a message takes once it is parsed. Its length says little: 32 MiB of `{},` become 700 MiB of objects.
import { endOfString } from './nesting.ts';

// Sizes in V8 on 64 bits, rounded up.
const CONTAINER = 64;
/** A slot in its container, and a boxed number or the head of a string. */
const VALUE = 32;
/** The first time that a key follows a given run of keys, the engine describes that new shape of object. */
const NEW_SHAPE = 176;
/** A key such as "30" makes the object keep an array with room for all lower ones. */
const INDEX_KEY = 320;

/** No text weighs more than this for each of its characters. */
export const MOST_BYTES_PER_CHARACTER = 80;

/** The hashes of the shapes that the current text has shown. A shape that is pushed out is merely counted again. */
const SHAPE_SLOTS = 1024;
let shapes: Int32Array | undefined;

/** The bytes that a message takes as text and as values together. It builds nothing, and leaps over strings. */
export function weigh(text: string): number {
  shapes ??= new Int32Array(SHAPE_SLOTS);
  // A fresh seed makes the hashes of earlier texts worthless, and keeps a peer from choosing keys that collide.
  const seed = (Math.random() * 2 ** 31) | 1;
  const outerShapes: number[] = [];
  let shape = seed;
  let bytes = text.length * (/[\u0100-\uffff]/.test(text) || text.includes('\\u') ? 4 : 2);
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === ',') bytes += VALUE;
    else if (character === '[') bytes += CONTAINER;
    else if (character === '}') shape = outerShapes.pop() ?? seed;
    else if (character === '{') {
      bytes += CONTAINER;
      if (outerShapes.length < SHAPE_SLOTS) outerShapes.push(shape);
      shape = seed;
    } else if (character === '"') {
      const start = index + 1;
      index = endOfString(text, index);
      let next = index + 1;
      while (text.charCodeAt(next) <= 0x20) next++;
      if (text[next] !== ':') continue;
      for (let at = start; at <= index; at++) shape = Math.imul(shape ^ (shape >>> 15) ^ text.charCodeAt(at), seed);
      const slot = (shape >>> 8) % SHAPE_SLOTS;
      if (mayStartIndex(text[start] as string)) bytes += INDEX_KEY;
      else if (shapes[slot] !== shape) bytes += NEW_SHAPE;
      shapes[slot] = shape;
    }
  }
  return bytes;
}

/** A digit may also be written as an escape. */
function mayStartIndex(character: string): boolean {
  return (character >= '0' && character <= '9') || character === '\\';
}
