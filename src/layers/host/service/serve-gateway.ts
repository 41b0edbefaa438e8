// A gateway from one file: its start, its reloads and its end.
import { isDeepStrictEqual } from 'node:util';
import { messageOf, noop, quote } from '../../../extend.ts';
import type { MaybePromise, Server } from '../../../index.ts';
import { serveStdio } from '../../../node/index.ts';
import type { RedisScripts } from '../../redis/index.ts';
import { readConfiguration } from '../config/config-file.ts';
import { valueAt } from '../config/formats.ts';
import { documentReader } from '../config/jsonc.ts';
import { type Configuration, lockFileOf } from '../config/keel-section.ts';
import { configError } from '../config/mistakes.ts';
import type { HostOptions } from '../config/options.ts';
import type { ConfigOptions } from '../config/variables.ts';
import { createGateway } from '../front/gateway.ts';
import { Host } from '../host.ts';
import type { Parts } from '../parts.ts';
import { DEFAULT_TENANT, localUserIn } from '../party.ts';
import { overdueReviews } from '../rules/reviews.ts';
import { Access } from './access.ts';
import { FileWatch } from './file-watch.ts';
import { HttpFront, type Prepared } from './http-front.ts';
import { redisClientOf } from './redis-client.ts';
import { redisStores } from './redis-stores.ts';
import { type Reloadable, Reloader } from './reloader.ts';
import { SharedWithdrawals } from './shared-withdrawals.ts';
import { startTelemetry } from './telemetry.ts';

/** Kubernetes kills a process 30 s after it has asked it to stop. */
const HTTP_SHUTDOWN_GRACE = 25_000;
const REDIS_PREFIX = 'mcp:gateway:';

/** What a gateway takes beside its file. It serves HTTP if there is a `port` or the file has `keel.http`, and else stdio. */
export interface GatewayOptions extends ConfigOptions {
  /** In place of `keel.http.port`. */
  port?: number | undefined;
  /** Serves stdio whatever the file says, with its one user in this tenant. */
  tenant?: string | undefined;
  /** Adds what a file cannot hold, such as `policy` or `onEvent`. It is called for each version of the file. */
  amend?(options: HostOptions): MaybePromise<HostOptions>;
}

/** A gateway that is being served. */
export interface RunningGateway {
  readonly host: Host;
  /** Absent on stdio. */
  readonly url: string | undefined;
  /** On stdio, resolves when the client has left. */
  readonly abandoned: Promise<void>;
  /** Reads the files now, which it otherwise does when they change. What it refuses becomes an event. */
  reload(): Promise<void>;
  /** Fails `/readyz`, lets calls in flight finish, and stops the servers. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/**
 * Serves the gateway that a configuration file describes, and keeps it in step with that file and its lock. For a
 * mistake it throws a `ConfigError`, and leaves nothing running. It installs no signal handler.
 *
 * @example await using gateway = await serveGateway('mcp.json');
 */
export async function serveGateway(file: string, options: GatewayOptions = {}): Promise<RunningGateway> {
  if (options.port !== undefined && options.tenant !== undefined)
    throw configError(['A tenant is chosen only on stdio. On HTTP, it is that of the key or the token']);
  const service = new Service(file, options);
  try {
    return await service.start();
  } catch (error) {
    await service.close();
    throw error;
  }
}

class Service implements Reloadable {
  withdrawals: SharedWithdrawals | undefined;
  readonly #file: string;
  readonly #options: GatewayOptions;
  readonly #files = new FileWatch();
  /** What has been started, to be stopped from last to first. */
  readonly #stops: (() => Promise<unknown>)[] = [];
  #host: Host | undefined;
  #front: HttpFront | undefined;
  #isOnHttp = false;
  #stores: Pick<HostOptions, 'counters' | 'artifacts'> = {};
  #scripts: RedisScripts | undefined;
  /** The settings that are read once, as they were then. */
  #fixed: Record<string, unknown> = {};
  #closing: Promise<void> | undefined;

  constructor(file: string, options: GatewayOptions) {
    this.#file = file;
    this.#options = options;
  }

  get parts(): Parts {
    return (this.#host as Host).parts;
  }

  lockFile(): string {
    return lockFileOf(this.#file, this.parts.options);
  }

  async start(): Promise<RunningGateway> {
    const { port, tenant } = this.#options;
    const configuration = await this.#read();
    const http = tenant === undefined ? configuration.service('http') : undefined;
    this.#isOnHttp = port !== undefined || http !== undefined;
    this.#fixed = this.#fixedIn(configuration);
    if (configuration.service('redis')) this.#stores = redisStores(() => this.#scripts as RedisScripts);

    const host = new Host(await this.#hostOptions(configuration));
    const { parts } = host;
    this.#host = host;
    const server = createGateway(host, {
      limits: { shutdownGrace: parts.limits.shutdownGrace },
      onError: (error) => parts.events.report(error, messageOf(error)),
    });
    const reloader = new Reloader(this, this.#files);
    if (this.#isOnHttp) this.#front = new HttpFront(server, http ?? {}, () => this.#obstacles());

    const telemetry = this.#isOnHttp && configuration.service('telemetry');
    if (telemetry)
      this.#stops.push(await startTelemetry(telemetry, { parts, server, isCurrent: () => reloader.isCurrent }));
    await this.#share(server, configuration);
    // The host closes first: it waits for the calls in flight, whose results then still have a way out.
    this.#stops.push(async () => this.#front?.close());
    this.#stops.push(() => host.close());
    // The rules are checked before any server is started, and the endpoint is made once its state is on Redis.
    (await this.#prepareFront(configuration))?.apply();
    await host.start();
    this.#stops.push(() => reloader.stop());
    await reloader.exchangeWithdrawals();
    reloader.start();
    this.#remindOfReviews();

    const close = () => this.close();
    return {
      host,
      ...(await this.#serve(server)),
      reload: () => reloader.reload(),
      close,
      [Symbol.asyncDispose]: close,
    };
  }

  async reconfigure(): Promise<void> {
    try {
      await this.#takeUpFile();
    } catch (error) {
      await this.#revokeKeys();
      throw error;
    }
  }

  /** A mistake elsewhere in the file must not keep a token alive that the operator has taken away. */
  async #revokeKeys(): Promise<void> {
    const front = this.#front;
    if (!front?.access?.keys) return;
    const written = await documentReader()
      .then((read) => valueAt(read(this.#file).value, ['keel', 'keys']))
      .catch(noop);
    for (const name of front.access.keys.revoke(written, (file) => this.#files.note(file)))
      this.parts.events.tell('reload', `The key ${quote(name)} has ended, since its token was taken away`);
    front.endRevokedStreams();
  }

  async #takeUpFile(): Promise<void> {
    const configuration = await this.#read();
    const options = await this.#hostOptions(configuration);
    const fixed = this.#fixedIn(configuration);
    const front = await this.#prepareFront(configuration);
    try {
      this.parts.update(options, configuration.refuse);
    } catch (error) {
      front?.discard();
      throw error;
    }
    front?.apply();
    if (this.#front?.access === Access.CLOSED)
      this.parts.events.tell(
        'fault',
        'Without keel.keys and keel.auth, nobody may call. Opening the gateway to all needs a restart',
      );
    const stale = Object.keys(fixed).filter((key) => !isDeepStrictEqual(fixed[key], this.#fixed[key]));
    if (stale.length > 0)
      this.parts.events.tell('fault', `A change to ${stale.map((key) => `keel.${key}`).join(', ')} needs a restart`);
    this.#remindOfReviews();
  }

  /** Each part is stopped, even if one before it fails. */
  close(): Promise<void> {
    this.#closing ??= this.#stops.reduceRight<Promise<void>>((before, stop) => before.finally(stop), Promise.resolve());
    return this.#closing;
  }

  #read(): Promise<Configuration> {
    this.#files.clear();
    this.#files.note(this.#file);
    return readConfiguration(this.#file, this.#options);
  }

  async #hostOptions({ options: written, refuse }: Configuration): Promise<HostOptions> {
    const { tenant, amend } = this.#options;
    const options = { ...written, ...this.#stores };
    if (this.#isOnHttp) options.limits = { shutdownGrace: HTTP_SHUTDOWN_GRACE, ...options.limits };
    // Servers with placeholders are then started for no other tenant.
    if (tenant !== undefined && options.tenants) {
      options.tenants = Object.fromEntries(Object.entries(options.tenants).filter(([name]) => name === tenant));
      // A tenant that is taken out later loses its tools, so that is a change to take up, and no mistake.
      if (Object.keys(options.tenants).length === 0 && !this.#host)
        refuse([{ path: ['tenants'], message: `there is no tenant ${quote(tenant)}` }]);
    }
    return amend ? amend(options) : options;
  }

  #fixedIn({ options: { audit, limits }, service }: Configuration): Record<string, unknown> {
    const common = { audit, limits, redis: service('redis') };
    if (!this.#isOnHttp) return common;
    const { host, port } = service('http') ?? {};
    return { ...common, 'http.host': host, 'http.port': port, telemetry: service('telemetry') };
  }

  async #prepareFront(configuration: Configuration): Promise<Prepared | undefined> {
    const front = this.#front;
    return front?.prepare(
      configuration,
      await Access.of(configuration, front.access, (file) => this.#files.note(file)),
    );
  }

  async #share(server: Server, configuration: Configuration): Promise<void> {
    const settings = configuration.service('redis');
    if (!settings) return;
    const { prefix = REDIS_PREFIX, leaseMs } = settings;
    const client = await redisClientOf(settings, configuration);
    const { shareOnRedis } = await import('../../redis/index.ts');
    const { scripts, close } = await shareOnRedis(server, client, { prefix, leaseMs });
    this.#stops.push(close);
    this.#scripts = scripts;
    this.withdrawals = new SharedWithdrawals(this.parts, scripts);
  }

  async #serve(server: Server): Promise<Pick<RunningGateway, 'url' | 'abandoned'>> {
    const { port, tenant = DEFAULT_TENANT } = this.#options;
    const front = this.#front;
    if (front) {
      const url = await front.listen(port);
      this.#stops.push(() => front.drain());
      return { url, abandoned: new Promise(() => undefined) };
    }
    const serving = await serveStdio(server, { caller: tenant === DEFAULT_TENANT ? undefined : localUserIn(tenant) });
    this.#stops.push(serving.close);
    return { url: undefined, abandoned: serving.closed };
  }

  /** One server that is down is down for every replica, and must not take them all out of the balancer. */
  #obstacles(): string[] {
    const { backends, audit } = this.parts;
    const servers = [...backends.values()].filter(({ settings }) => !settings.disabled);
    const found = {
      servers: servers.length > 0 && !servers.some(({ pool }) => pool.all().some(({ state }) => state === 'up')),
      audit: audit?.isWorking === false,
      redis: this.withdrawals?.isCurrent === false,
    };
    return Object.entries(found).flatMap(([cause, isFound]) => (isFound ? cause : []));
  }

  #remindOfReviews(): void {
    const { events, options } = this.parts;
    for (const { tenant, grant, reviewBy } of overdueReviews(options))
      events.tellOnce(
        'review',
        `The grant of ${quote(grant)} to ${quote(tenant)} was due for review on ${reviewBy}`,
        undefined,
      );
  }
}
