import { UriRouter } from './uri-router.ts';
import { encodeReserved } from './uri-syntax.ts';
import { type UriParams, UriTemplate } from './uri-template.ts';

/** What a URI leads to. `params` is absent for a fixed URI. */
export interface UriMatch<T> {
  readonly value: T;
  readonly params?: UriParams;
}

const ESCAPES = /(?:%[\da-f]{2})+/gi;
/** A percent-encoded letter, digit, or one of `-./_~`. */
const NEEDLESS_ESCAPE = /%(?:2[d-f]|3\d|[46][1-9a-f]|[57][\da]|5f|7e)/gi;

/** The one spelling of all URIs that decode to the same text: `a%40b`, `%61@b` and `a@b` all give `a@b`. */
export function plainSpelling(uri: string): string {
  if (!/[^\w!#$&-;=?@~]/.test(uri)) return uri;
  try {
    return encodeReserved(uri).replace(ESCAPES, (run) =>
      encodeReserved(decodeURIComponent(run).replaceAll('%', '%25')),
    );
  } catch {
    // It has an escape that stands for no text, so no handler can be given it decoded.
    return uri;
  }
}

/** Fixed URIs and templates, each with a value. A fixed URI comes first, then the template with the most literal text. */
export class UriTable<T> {
  readonly #fixed = new Map<string, T>();
  readonly #templates = new UriRouter<T>();
  /** The entries that are not written in their plain spelling, so that they can be found by it. */
  readonly #unplainFixed = new Map<string, Set<string>>();
  readonly #unplainTemplates = new Map<string, { plain: UriTemplate; value: T }>();

  add(uri: string, value: T): void {
    const plain = plainSpelling(uri);
    this.#fixed.set(uri, value);
    if (plain !== uri) this.#unplainFixed.set(plain, (this.#unplainFixed.get(plain) ?? new Set<string>()).add(uri));
  }

  remove(uri: string): void {
    const plain = plainSpelling(uri);
    const spellings = this.#unplainFixed.get(plain);
    this.#fixed.delete(uri);
    if (spellings?.delete(uri) && spellings.size === 0) this.#unplainFixed.delete(plain);
  }

  /** Throws if the template is invalid. */
  addTemplate(template: string, value: T): void {
    this.#templates.add(new UriTemplate(template), value);
    const plain = template.replace(/\{.*?\}|[^{]+/g, (part) => (part[0] === '{' ? part : plainSpelling(part)));
    if (plain !== template) this.#unplainTemplates.set(template, { plain: new UriTemplate(plain), value });
  }

  removeTemplate(template: string): void {
    this.#templates.remove(template);
    this.#unplainTemplates.delete(template);
  }

  /** The entry that serves a URI as it is written. `accept` passes over templates. */
  match(uri: string, accept?: (value: T) => boolean): UriMatch<T> | undefined {
    const value = this.#fixed.get(uri);
    return value === undefined ? this.#templates.match(uri, accept) : { value };
  }

  /**
   * The entries that other spellings of a URI lead to. A template decodes its parameters, so `files/{name}` would serve
   * `files/%70ayroll` as `payroll`. Whoever may not use one of these must therefore not be served that URI.
   */
  namesakes(uri: string): T[] {
    const plain = plainSpelling(uri);
    const found: T[] = [];
    if (plain !== uri) {
      // Decoding `%3F` turns the rest of a path into a query, so the spelling that keeps it is tried too.
      for (const spelling of [plain, uri.replace(NEEDLESS_ESCAPE, decodeURIComponent)]) {
        const match = spelling === uri ? undefined : this.match(spelling);
        if (match) found.push(match.value);
      }
    }
    for (const spelling of this.#unplainFixed.get(plain) ?? []) found.push(this.#fixed.get(spelling) as T);
    for (const template of this.#unplainTemplates.values()) if (template.plain.match(plain)) found.push(template.value);
    return found;
  }
}
