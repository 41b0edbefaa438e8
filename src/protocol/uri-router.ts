import type { UriParams, UriTemplate } from './uri-template.ts';

interface Route<T> {
  readonly template: UriTemplate;
  readonly value: T;
  readonly literalLength: number;
  readonly order: number;
}

/** A node of a radix tree of the templates' literal text, in which each expression leaves a gap. */
interface Branch<T> {
  label: string;
  children?: Map<string, Branch<T>>;
  /** What follows a gap that stays within a path segment. */
  narrow?: Branch<T>;
  /** What follows a gap that may hold slashes. */
  wide?: Branch<T>;
  routes?: Route<T>[];
}

/** Finds the template that matches a URI. Only those whose literal text occurs in the URI are tried. */
export class UriRouter<T> {
  #root: Branch<T> = { label: '' };
  readonly #routes = new Set<Route<T>>();
  #added = 0;
  #removed = 0;

  add(template: UriTemplate, value: T): void {
    const literalLength = template.template.replace(/\{.*?\}/g, '').length;
    const route = { template, value, literalLength, order: this.#added++ };
    this.#routes.add(route);
    this.#routesAt(template.template).push(route);
  }

  remove(template: string): void {
    const routes = this.#routesAt(template);
    for (const route of routes.splice(0)) {
      if (route.template.template === template) this.#routes.delete(route);
      else routes.push(route);
    }
    // Growing the tree afresh now and then sheds its dead branches.
    if (++this.#removed <= this.#routes.size) return;
    this.#removed = 0;
    this.#root = { label: '' };
    for (const route of this.#routes) this.#routesAt(route.template.template).push(route);
  }

  /** The match with the most literal text, then the first added, among the values that `accept` lets through. */
  match(uri: string, accept?: (value: T) => boolean): { value: T; params: UriParams } | undefined {
    const candidates = new Set<Route<T>>();
    collect(this.#root, uri, 0, candidates, new Map());
    const ranked = [...candidates].sort((a, b) => b.literalLength - a.literalLength || a.order - b.order);
    for (const { template, value } of ranked) {
      const params = template.match(uri);
      if (params && (!accept || accept(value))) return { value, params };
    }
    return undefined;
  }

  #routesAt(template: string): Route<T>[] {
    // Text beyond ASCII is a gap too, because a URI may or may not percent-encode it.
    const pieces = template.split(/(\{.*?\}|[^ -~]+)/);
    while (pieces.at(-1) === '') pieces.splice(-2);
    let branch = this.#root;
    let inQuery = false;
    for (const [index, piece] of pieces.entries()) {
      inQuery ||= piece.includes('?');
      if (index % 2 === 0) {
        branch = grow(branch, piece);
        continue;
      }
      const gap = inQuery || /^\{[+#/?&]/.test(piece) ? 'wide' : 'narrow';
      branch = branch[gap] ??= { label: '' };
    }
    branch.routes ??= [];
    return branch.routes;
  }
}

function grow<T>(branch: Branch<T>, text: string): Branch<T> {
  if (!text) return branch;
  branch.children ??= new Map();
  let child = branch.children.get(text.charAt(0)) ?? { label: text };
  let shared = 1;
  while (shared < text.length && text[shared] === child.label[shared]) shared++;
  if (shared < child.label.length) {
    child.label = child.label.slice(shared);
    child = { label: text.slice(0, shared), children: new Map([[child.label.charAt(0), child]]) };
  }
  branch.children.set(text.charAt(0), child);
  return grow(child, text.slice(shared));
}

/** `scanned` says how far each gap has been read, so that none reads a character twice. */
function collect<T>(
  branch: Branch<T>,
  uri: string,
  at: number,
  found: Set<Route<T>>,
  scanned: Map<Branch<T>, number>,
): void {
  if (branch.routes) for (const route of branch.routes) found.add(route);
  const child = branch.children?.get(uri.charAt(at));
  if (child && uri.startsWith(child.label, at)) collect(child, uri, at + child.label.length, found, scanned);
  if (!branch.narrow && !branch.wide) return;
  for (const gap of [branch.narrow, branch.wide]) {
    if (!gap) continue;
    let end = scanned.get(gap) ?? 0;
    if (end > at) continue;
    for (end = at; end < uri.length; ) {
      collect(gap, uri, end, found, scanned);
      if (uri[end++] === '/' && gap === branch.narrow) break;
    }
    scanned.set(gap, end);
  }
}
