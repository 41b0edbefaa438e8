// A gateway's socket: its health endpoints, and MCP under whichever access rules are in force.
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { busy, messageOf, quote } from '../../../extend.ts';
import type { Guard, Server } from '../../../index.ts';
import {
  createNodeHandler,
  type HttpOptions,
  type HttpServing,
  type NodeHandler,
  serveHttp,
} from '../../../node/index.ts';
import { isLoopback } from '../../auth/common/index.ts';
import type { Configuration } from '../config/keel-section.ts';
import { configError } from '../config/mistakes.ts';
import type { HttpSettings } from '../config/service-settings.ts';
import { LISTEN } from '../methods.ts';
import { Access } from './access.ts';

const DEFAULT_ADDRESS = '127.0.0.1';
const HEALTH = /^\/(healthz|readyz)(?:\?|$)/;

/** The rules of one version of the file, checked and ready. One of its two methods must be called. */
export interface Prepared {
  apply(): void;
  discard(): void;
}

export class HttpFront {
  readonly #server: Server;
  /** Where it listens, which no reload changes. */
  readonly #address: string;
  /** What keeps it from being ready, as words that tell nothing of its servers. */
  readonly #obstacles: () => string[];
  /** The responses that last until their client leaves, each with a test of the credentials that opened it. */
  readonly #streams = new Map<ServerResponse, (access: Access) => boolean>();
  #settings: HttpSettings = {};
  #access: Access | undefined;
  #handler: NodeHandler | undefined;
  #serving: HttpServing | undefined;
  #isDraining = false;
  #isRefusing = false;

  constructor(server: Server, { host = DEFAULT_ADDRESS }: HttpSettings, obstacles: () => string[]) {
    this.#server = server;
    this.#address = host;
    this.#obstacles = obstacles;
    server.use((call, next) => {
      if (this.#isRefusing && call.id !== undefined) throw busy('the gateway is stopping');
      return next();
    });
  }

  get access(): Access | undefined {
    return this.#access;
  }

  /** Throws for a mistake in the file. */
  prepare(configuration: Configuration, written: Access | undefined): Prepared {
    const settings = configuration.service('http') ?? {};
    const { path = '/mcp', allowedHosts, allowedOrigins, limits } = settings;
    if (!written && !isOnLoopback(this.#address)) {
      const message = `anyone who can reach ${quote(this.#address)} could call every tool. Give "keys" or "auth" under "keel", or listen at ${DEFAULT_ADDRESS}`;
      configuration.refuse([{ path: ['http', 'host'], message }]);
    }
    // Whoever takes out the last key means to lock its bearer out, and a proxy may lead here from anywhere.
    const access = written ?? (this.#access && Access.CLOSED);
    // An endpoint has a guard or none for good. Keys and issuers change behind its guard, and disturb no call.
    const isSame =
      this.#handler !== undefined &&
      !access === !this.#access &&
      isDeepStrictEqual(endpointOf(settings), endpointOf(this.#settings));
    let handler: NodeHandler | undefined;
    try {
      const options: HttpOptions = { path, allowedHosts, allowedOrigins, limits, auth: access && this.#guard };
      handler = isSame ? undefined : createNodeHandler(this.#server, options);
    } catch (error) {
      configuration.refuse([{ path: ['http'], message: messageOf(error) }]);
    }
    return { apply: () => this.#apply(settings, access, handler), discard: () => void handler?.close() };
  }

  /** Gives its URL. Call it once rules have been applied. */
  async listen(port = this.#settings.port): Promise<string> {
    const options = { port, host: this.#address, path: this.#settings.path };
    this.#serving = await serveHttp(this.#server, options).catch((cause) => {
      throw configError([`Cannot listen (${messageOf(cause)}). Choose another port, or 0 for a free one`], cause);
    });
    // `serveHttp` sets the socket up for MCP, and closes it in order. No request has reached its own endpoint yet.
    this.#serving.httpServer.removeAllListeners('request').on('request', this.#serve);
    return this.#serving.url;
  }

  /**
   * Fails `/readyz`, and after `drainDelay` refuses new calls. The endpoint stays open, since the answers to a waiting
   * call's questions come as new requests, which one that is closing would refuse.
   */
  async drain(): Promise<void> {
    this.#isDraining = true;
    await sleep(this.#settings.drainDelay ?? 0);
    this.#isRefusing = true;
  }

  endRevokedStreams(): void {
    for (const [response, isAdmitted] of this.#streams) if (!isAdmitted(this.#access as Access)) response.destroy();
  }

  async close(): Promise<void> {
    await this.#handler?.close();
    await this.#serving?.close();
  }

  #apply(settings: HttpSettings, access: Access | undefined, handler: NodeHandler | undefined): void {
    this.#settings = settings;
    this.#access = access;
    if (handler) {
      this.#handler?.close();
      this.#handler = handler;
    }
    this.endRevokedStreams();
  }

  readonly #guard: Guard = {
    route: (request) => (this.#access as Access).route(request),
    authenticate: (request) => (this.#access as Access).authenticate(request),
  };

  /** A probe names the machine by its address, so the health endpoints come before the check of `Host`. */
  readonly #serve: RequestListener = (request, response) => {
    const probe = HEALTH.exec(request.url as string)?.[1];
    if (probe) return this.#answerProbe(probe, response);
    if (this.#access && isStream(request)) {
      this.#streams.set(response, this.#access.admissionOf(request.headers.authorization));
      response.on('close', () => this.#streams.delete(response));
    }
    this.#handler?.(request, response);
  };

  #answerProbe(probe: string, response: ServerResponse): void {
    const causes = probe === 'healthz' ? [] : this.#isDraining ? ['draining'] : this.#obstacles();
    response.writeHead(causes.length > 0 ? 503 : 200, {
      'content-type': 'application/json',
      'cache-control': 'no-store',
    });
    response.end(`${JSON.stringify(causes.length > 0 ? { status: 'unavailable', causes } : { status: 'ok' })}\n`);
  }
}

function endpointOf({ path, allowedHosts, allowedOrigins, limits }: HttpSettings): unknown {
  return [path, allowedHosts, allowedOrigins, limits];
}

function isStream({ method, headers }: IncomingMessage): boolean {
  return method === 'GET' || headers['mcp-method'] === LISTEN;
}

function isOnLoopback(address: string): boolean {
  const url = `http://${isIPv6(address) ? `[${address}]` : address}`;
  return URL.canParse(url) && isLoopback(new URL(url));
}
