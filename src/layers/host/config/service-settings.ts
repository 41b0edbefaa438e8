// The keys of `keel` that say how a gateway is served. A host itself reads none of them.
import type { JsonObject } from '../../../index.ts';
import type { HttpLimits } from '../../../node/index.ts';
import { fields, listOf, mapOf, POSITIVE, TEXT } from './mistakes.ts';

/** Where a gateway listens. */
export interface HttpSettings {
  /** The default is 3000. */
  port?: number;
  /** The default is `127.0.0.1`. Any address beyond loopback needs `auth` or `keys`. */
  host?: string;
  path?: string;
  allowedHosts?: readonly string[];
  allowedOrigins?: readonly string[];
  /** Milliseconds for which it goes on serving after `/readyz` has begun to fail, so that a balancer can notice. */
  drainDelay?: number;
  limits?: Partial<HttpLimits>;
}

/** A static token, and the tenant of whoever bears it. */
export interface Key {
  token?: string;
  /** A file that holds the token. Unlike the environment, it can change while the gateway runs. */
  tokenFile?: string;
  tenant?: string;
}

/** One server as `url`, the nodes of a `cluster`, or the `sentinels` that know a master as `name`. */
export interface RedisSettings {
  url?: string;
  cluster?: readonly string[];
  sentinels?: readonly string[];
  name?: string;
  /** For the servers that hold the data. A sentinel's own password stands in its URL. */
  username?: string;
  password?: string;
  prefix?: string;
  leaseMs?: number;
}

/** Where metrics and traces go. */
export interface TelemetrySettings {
  serviceName?: string;
  /** Serves `/metrics` on a port of its own. The defaults are `127.0.0.1` and 9464. */
  prometheus?: { host?: string; port?: number };
  /** Sends spans by OTLP over HTTP. */
  traces?: { url: string; headers?: Record<string, string> };
}

/** How a gateway is served. */
export interface ServiceSettings {
  http?: HttpSettings;
  /** The options of `protect`, which checks them. */
  auth?: JsonObject;
  keys?: Readonly<Record<string, Key>>;
  redis?: RedisSettings;
  telemetry?: TelemetrySettings;
}

const PORT = { type: 'integer', minimum: 0, maximum: 65_535 };
const URLS = { ...listOf(TEXT), minItems: 1 };

export const SERVICE_FIELDS: Record<keyof ServiceSettings, JsonObject> = {
  http: fields({
    port: PORT,
    host: TEXT,
    path: TEXT,
    allowedHosts: listOf(TEXT),
    allowedOrigins: listOf(TEXT),
    drainDelay: { type: 'number', minimum: 0, maximum: 600_000 },
    limits: mapOf({ type: 'number' }),
  }),
  auth: { type: 'object' },
  keys: mapOf(fields({ token: TEXT, tokenFile: TEXT, tenant: TEXT })),
  redis: fields({
    url: TEXT,
    cluster: URLS,
    sentinels: URLS,
    name: TEXT,
    username: TEXT,
    password: TEXT,
    prefix: TEXT,
    leaseMs: { ...POSITIVE, type: 'integer' },
  }),
  telemetry: fields({
    serviceName: TEXT,
    prometheus: fields({ host: TEXT, port: PORT }),
    traces: fields({ url: TEXT, headers: mapOf(TEXT) }, 'url'),
  }),
};
