import type { JsonObject } from '../../jsonrpc/messages.ts';

/** Any wire object may hold fields that this version of the engine does not know. They pass through. */
export interface Open {
  _meta?: JsonObject;
  [field: string]: unknown;
}

/** A picture for a user interface. `src` comes from the peer, so it is untrusted. */
export interface Icon {
  src: string;
  mimeType?: string;
  sizes?: readonly string[];
  theme?: 'light' | 'dark';
}

/** What every listed thing has: a name for programs, and optionally more for people. */
export interface Described extends Open {
  name: string;
  title?: string;
  description?: string;
  icons?: readonly Icon[];
}

/** The name and version of a client or server. */
export interface Implementation extends Described {
  version: string;
  websiteUrl?: string;
}

/** What a client declares that it can do. */
export interface ClientCapabilities {
  roots?: { listChanged?: boolean };
  sampling?: { context?: JsonObject; tools?: JsonObject };
  elicitation?: { form?: JsonObject; url?: JsonObject };
  extensions?: Record<string, JsonObject>;
  experimental?: Record<string, JsonObject>;
  [capability: string]: unknown;
}

/** What a server declares that it offers. */
export interface ServerCapabilities {
  tools?: { listChanged?: boolean };
  prompts?: { listChanged?: boolean };
  resources?: { listChanged?: boolean; subscribe?: boolean };
  completions?: JsonObject;
  logging?: JsonObject;
  extensions?: Record<string, JsonObject>;
  experimental?: Record<string, JsonObject>;
  [capability: string]: unknown;
}

/** How long a result stays fresh, and whether it may be shared between callers. */
export interface CacheHints {
  ttlMs?: number;
  cacheScope?: 'private' | 'public';
}

/** The params of a list method. A cursor is opaque, and may be empty. */
export interface PageParams extends Open {
  cursor?: string;
}

/** What every page of a list has. The last one has no `nextCursor`. */
export interface Page extends Open, CacheHints {
  nextCursor?: string;
}

/** One progress report. `progress` rises with each. */
export interface Progress extends Open {
  progress: number;
  total?: number;
  message?: string;
}

/** From least to most severe. */
export const LOG_LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'] as const;

/** The severity of a log message. */
export type LogLevel = (typeof LOG_LEVELS)[number];

/** The params of `notifications/message`. */
export interface LogMessage extends Open {
  level: LogLevel;
  logger?: string;
  data: unknown;
}

/** The changes that a client wants to hear of. Extensions may add fields. */
export interface SubscriptionFilter {
  toolsListChanged?: boolean;
  promptsListChanged?: boolean;
  resourcesListChanged?: boolean;
  resourceSubscriptions?: readonly string[];
  [field: string]: unknown;
}
