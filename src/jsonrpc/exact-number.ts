/** Stands in for a number while JSON is being written. It never leaves the process, so no peer can put it in a string. */
let placeholder: string | undefined;
let isWriting = false;
let placeholdersWritten = 0;

/**
 * A JSON number that a JavaScript number would alter, such as 9007199254740993. The engine and {@link stringifyExact}
 * write it with every digit. Arithmetic and plain `JSON.stringify` take the nearest double.
 */
export class ExactNumber {
  readonly text: string;

  constructor(text: string) {
    if (!/^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i.test(text)) throw new TypeError('It is not a JSON number');
    this.text = text;
  }

  valueOf(): number {
    return Number(this.text);
  }

  toString(): string {
    return this.text;
  }

  toJSON(): number | string {
    if (!isWriting) return this.valueOf();
    placeholder ??= `n${Math.random().toString(36).slice(2)}${Math.random().toString(36).slice(2)}`;
    placeholdersWritten++;
    return placeholder + this.text;
  }
}

/** `JSON.stringify`, with every digit of each {@link ExactNumber}. */
export function stringifyExact(value: unknown, indent?: number): string {
  const wasWriting = isWriting;
  const before = placeholdersWritten;
  isWriting = true;
  try {
    const json = JSON.stringify(value, undefined, indent);
    return placeholdersWritten === before ? json : json.replace(RegExp(`"${placeholder}([^"]+)"`, 'g'), '$1');
  } finally {
    isWriting = wasWriting;
  }
}
