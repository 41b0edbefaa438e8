import type { CallOptions } from '../../client/options.ts';
import type { Channel, Receiver, Transport } from '../../client/transport.ts';
import type { MaybePromise } from '../../engine/maybe.ts';
import type { Outgoing } from '../../engine/outgoing.ts';
import { canonicalJson } from '../../jsonrpc/canonical.ts';
import { merge } from '../../jsonrpc/merge.ts';
import { CALL_TOOL, type Method } from '../../protocol/methods.ts';
import { type ParamHeader, paramHeaders } from '../../protocol/param-headers.ts';
import type { Revision } from '../../protocol/revisions.ts';
import type { Tool } from '../../protocol/types/index.ts';
import { METHOD_HEADER, REVISION_HEADER } from '../headers.ts';
import type { Authorizer } from './authorizer.ts';
import { type ChannelOwner, HttpChannel } from './channel.ts';
import { CookieJar } from './cookies.ts';
import { addMirrored } from './mirror.ts';
import type { HttpSender } from './sender.ts';
import { checkedHeaders, type HttpTarget, headerEntries, parseServerUrl } from './target.ts';

/** A server that invents tools without end must not fill the memory. What is forgotten is learnt again when needed. */
const MAX_MIRRORING_TOOLS = 100_000;

/** Streamable HTTP for a client, in every revision, with no I/O of its own. */
export class HttpTransport implements Transport, ChannelOwner {
  readonly reopens = true;
  readonly answersAll = true;
  readonly url: URL;
  readonly serverUrl: string;
  readonly headers: Record<string, string>;
  readonly auth: Authorizer | undefined;
  readonly sender: HttpSender;
  readonly cookies = new CookieJar();
  /** The marked arguments that each request was sent with, to compare with those that are known later. */
  readonly #mirroredAs = new WeakMap<Outgoing, readonly ParamHeader[]>();
  /** The revision of the latest connection. */
  revision: Revision | undefined;
  /** How many sessions have been given up for their GET stream since one last opened. */
  vainRenewals = 0;
  /** The tools that mirror arguments in headers. */
  readonly #mirroring = new Map<unknown, ParamHeader[]>();
  readonly #hasOwnFetch: boolean;

  constructor(target: HttpTarget, senderFor: (url: URL) => HttpSender) {
    this.url = parseServerUrl(target.url);
    this.serverUrl = `${target.url}`;
    this.headers = checkedHeaders(target.headers);
    this.auth = target.auth;
    this.admitHeaders(this.headers);
    this.sender = senderFor(this.url);
    this.#hasOwnFetch = target.fetch !== undefined;
  }

  open(receiver: Receiver): Channel {
    return new HttpChannel(this, receiver);
  }

  identity(): string | undefined {
    if (this.auth) return this.auth.identity?.();
    // A user's `fetch` may add credentials that we cannot see.
    return this.#hasOwnFetch ? undefined : '';
  }

  admitTool({ name, inputSchema }: Tool): void {
    if (this.revision?.handshake) return;
    this.#mirroring.delete(name);
    const headers = paramHeaders(inputSchema);
    if (this.#mirroring.size >= MAX_MIRRORING_TOOLS) this.#mirroring.clear();
    if (headers.length > 0) this.#mirroring.set(name, headers);
  }

  admitHeaders(headers: Readonly<Record<string, string>>): void {
    if (this.auth && headerEntries(headers).some(([name]) => name.toLowerCase() === 'authorization')) {
      throw new TypeError(
        'An Authorization header is given beside `auth`, which would replace it. Use one of them, and one client for each user',
      );
    }
  }

  wouldMirrorOtherwise(request: Outgoing): boolean {
    const mirrored = (marked: readonly ParamHeader[] = []) =>
      canonicalJson(addMirrored({}, undefined, request.params?.arguments, marked));
    return mirrored(this.#mirroredAs.get(request)) !== mirrored(this.#mirroring.get(request.params?.name));
  }

  close(): MaybePromise<void> {
    return this.sender.close?.();
  }

  /** Adds the headers that repeat parts of a request for the sake of proxies. */
  withMirrored(
    headers: Record<string, string>,
    request: Outgoing,
    methods: ReadonlyMap<string, Method<unknown, unknown>>,
  ): Record<string, string> {
    const { method, params, revision } = request;
    const all: Record<string, string> = merge(headers, { [REVISION_HEADER]: revision.id, [METHOD_HEADER]: method });
    const { subject: field, mirrorsArguments } = methods.get(method) ?? {};
    const schema = mirrorsArguments && (request.options as CallOptions).inputSchema;
    const subject = field === undefined ? undefined : params?.[field];
    const marked = schema ? paramHeaders(schema) : method === CALL_TOOL ? this.#mirroring.get(subject) : undefined;
    if (marked) this.#mirroredAs.set(request, marked);
    return addMirrored(all, subject, params?.arguments, marked ?? []);
  }
}
