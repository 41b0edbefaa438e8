// Finds the one Redis server that holds the keys. A Cluster or Sentinel client serves only for that: commands go over
// plain connections, since those two clients would send a command again after a failover, and hide the outage.
import { noop } from '../../extend.ts';

/** A client from `createClient`, `createCluster` or `createSentinel` of the package `redis`. */
export interface RedisClient {
  // biome-ignore lint/suspicious/noExplicitAny: the package's own types differ between its versions
  duplicate(overrides?: any): any;
}

/** One connection to one Redis server, as `createClient` makes it. */
export interface NodeClient {
  readonly options?: { readonly database?: number; readonly keyPrefix?: unknown };
  duplicate(overrides: object): NodeClient;
  connect(): Promise<unknown>;
  sendCommand(args: readonly string[]): Promise<unknown>;
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>;
  on(event: 'error', listener: (error: unknown) => void): unknown;
  unref(): void;
  destroy(): void;
}

/** What the Cluster and Sentinel clients have in common. Unlike a plain client, they give no access to their options. */
interface GroupClient {
  readonly _keyPrefix?: unknown;
  duplicate(overrides: object): this;
  connect(): Promise<unknown>;
  on(event: string, listener: (event: never) => void): unknown;
  destroy(): unknown;
}

interface ClusterClient extends GroupClient {
  sendCommand(key: string, isReadonly: boolean, args: string[]): Promise<number>;
  getSlotMaster(slot: number): unknown;
  nodeClient(node: unknown): Promise<NodeClient>;
}

interface SentinelClient extends GroupClient {
  _execute(isReadonly: boolean, use: (node: NodeClient) => Promise<NodeClient>): Promise<NodeClient>;
}

/** The way to the server that holds the keys. */
export interface Master {
  /** What every key starts with. */
  readonly prefix: string;
  /** Gives a client with that server's address and settings, to be duplicated. `signal` aborts when we give up. */
  find(signal: AbortSignal): Promise<NodeClient>;
  /** Why a search that is still going on has not succeeded so far. */
  failure?: unknown;
  /** Called when another server has taken over, although the old one may still answer. */
  onChange?: () => void;
  close?(): void;
}

export function masterOf(client: RedisClient, prefix: string, report: (error: unknown) => void): Master {
  // The client leaves its own prefix off the raw commands that are sent here.
  const own = (client as NodeClient | undefined)?.options?.keyPrefix ?? (client as GroupClient | undefined)?._keyPrefix;
  const whole = `${own ?? ''}${prefix}`;
  if (typeof client?.duplicate === 'function') {
    if ('getSlotMaster' in client) return inCluster(client as ClusterClient, whole);
    if ('getMasterNode' in client) return bySentinel(client as unknown as SentinelClient, whole, report);
    if ('isPubSubActive' in client) return { prefix: whole, find: async () => client as unknown as NodeClient };
  }
  throw new TypeError(
    'shareOnRedis needs a client from createClient or createCluster of the package redis, or from createSentinel of redis 6',
  );
}

/** A hash tag puts all keys in one slot, so that they fail over together and one epoch tells of any loss. */
function inCluster(client: ClusterClient, untagged: string): Master {
  const prefix = /^[^{]*\{[^}]+\}/.test(untagged) ? untagged : `{${untagged}}`;
  return {
    prefix,
    async find(signal) {
      const cluster = client.duplicate({ minimizeConnections: true, commandOptions: {}, clientSideCache: undefined });
      let failure: unknown;
      // A root node that is down is an error event, after which the client tries the next one.
      cluster.on('error', (error) => {
        failure = error;
      });
      const locate = async (): Promise<NodeClient> => {
        await cluster.connect().catch((error) => Promise.reject(failure ?? error));
        signal.throwIfAborted();
        const slot = await cluster.sendCommand(prefix, false, ['CLUSTER', 'KEYSLOT', prefix]);
        return cluster.nodeClient(cluster.getSlotMaster(slot));
      };
      return new Promise<NodeClient>((resolve, reject) => {
        cluster.on('node-error', reject);
        signal.addEventListener('abort', () => reject(signal.reason));
        locate().then(resolve, reject);
      }).finally(() => discard(cluster));
    },
  };
}

/** The Sentinel client stays connected, since only the sentinels can say that a master which still answers is deposed. */
function bySentinel(client: SentinelClient, prefix: string, report: (error: unknown) => void): Master {
  const sentinel = client.duplicate({ masterPoolSize: 1, replicaPoolSize: 0, clientSideCache: undefined });
  let connecting: Promise<unknown> | undefined;
  let isSearching = false;
  const master: Master = {
    prefix,
    async find() {
      isSearching = true;
      connecting ??= sentinel.connect();
      await connecting;
      const node = await sentinel._execute(false, async (each) => each);
      isSearching = false;
      master.failure = undefined;
      return node;
    },
    close: () => discard(sentinel),
  };
  const noteFailure = (error: unknown): void => {
    if (isSearching) master.failure = error;
    else report(error);
  };
  sentinel.on('error', noteFailure);
  sentinel.on('client-error', ({ error }: { error: unknown }) => noteFailure(error));
  sentinel.on('topology-change', ({ type }: { type: string }) => type === 'MASTER_CHANGE' && master.onChange?.());
  return master;
}

/** Ends a client's connections, and fails the commands that wait on them. It may be closed already. */
export function discard(client: { destroy(): unknown }): void {
  new Promise((resolve) => resolve(client.destroy())).catch(noop);
}
