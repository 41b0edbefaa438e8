import type { JsonObject } from '../../jsonrpc/messages.ts';

/** Any wire object may hold fields that this version of the engine does not know. They pass through. */
export interface Open {
  _meta?: JsonObject;
  [field: string]: unknown;
}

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

export interface ClientCapabilities {
  roots?: { listChanged?: boolean };
  sampling?: { context?: JsonObject; tools?: JsonObject };
  elicitation?: { form?: JsonObject; url?: JsonObject };
  extensions?: Record<string, JsonObject>;
  experimental?: Record<string, JsonObject>;
  [capability: string]: unknown;
}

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

export interface PageParams extends Open {
  cursor?: string;
}

export interface Page extends Open, CacheHints {
  nextCursor?: string;
}

export interface Progress extends Open {
  progress: number;
  total?: number;
  message?: string;
}

/** From least to most severe. */
export const LOG_LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];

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
