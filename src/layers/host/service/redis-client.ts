// The one module that imports redis.
import type { RedisClient } from '../../redis/index.ts';
import type { Configuration } from '../config/keel-section.ts';
import type { RedisSettings } from '../config/service-settings.ts';
import { withPackages } from './optional.ts';

const SENTINEL_PORT = 26_379;

/** A client that is not connected. Throws for a mistake, which never quotes a URL, since that may hold a password. */
export async function redisClientOf(settings: RedisSettings, configuration: Configuration): Promise<RedisClient> {
  const { url, cluster, sentinels, name, username, password } = settings;
  const refuse = (message: string) => configuration.refuse([{ path: ['redis'], message }]);
  const urls = [url ?? [], cluster ?? [], sentinels ?? []].flat();
  if ([url, cluster, sentinels].filter(Boolean).length !== 1) refuse('needs one of "url", "cluster" and "sentinels"');
  if (!sentinels !== !name) refuse('"sentinels" and the "name" of their master go together');
  if (!urls.every((each) => /^rediss?:\/\//.test(each) && URL.canParse(each)))
    refuse('a URL must start with redis:// or rediss://, and have the odd characters of its password percent-encoded');

  const { createClient, createCluster, createSentinel } = await withPackages('redis', 'redis', import('redis'));
  const own = { ...(username && { username }), ...(password && { password }) };
  if (url) return createClient({ url, ...own });
  const nodes = urls.map((each) => new URL(each));
  // The nodes that a cluster or a sentinel names are reached as the first URL is.
  const { protocol, username: user, password: secret } = nodes[0] as URL;
  const socket = protocol === 'rediss:' ? ({ tls: true } as const) : undefined;
  const ofUrl = {
    ...(user && { username: decodeURIComponent(user) }),
    ...(secret && { password: decodeURIComponent(secret) }),
  };
  if (cluster)
    return createCluster({ rootNodes: cluster.map((each) => ({ url: each })), defaults: { ...ofUrl, ...own, socket } });
  return createSentinel({
    name: name as string,
    sentinelRootNodes: nodes.map(({ hostname, port }) => ({
      host: hostname.replace(/^\[|\]$/g, ''),
      port: Number(port) || SENTINEL_PORT,
    })),
    sentinelClientOptions: { ...ofUrl, socket },
    nodeClientOptions: { ...own, socket },
  });
}
