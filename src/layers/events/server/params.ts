import type { JsonObject } from '../../../core.ts';
import { invalidParams, isObject } from '../../../extend.ts';
import type { SubscriptionParams } from '../protocol.ts';
import type { EventLog, Start } from './log.ts';

export function argumentsOf(params: SubscriptionParams): JsonObject {
  const args = params.arguments ?? {};
  if (!isObject(args)) throw invalidParams('"arguments" must be an object');
  return args;
}

/** A number that a request may leave out. */
export function numberOf(params: SubscriptionParams, field: string, least = -Infinity): number | undefined {
  const value = params[field] ?? undefined;
  if (value === undefined || (typeof value === 'number' && value >= least)) return value;
  throw invalidParams(`"${field}" must be a number${least > -Infinity ? `, ${least} or more` : ''}`);
}

/** Where in a log a request wants to begin. */
export function startOf(params: SubscriptionParams, log: EventLog): Start {
  if (params.cursor != null && typeof params.cursor !== 'string') throw invalidParams('"cursor" must be a string');
  return log.startOf(params.cursor, numberOf(params, 'maxAgeMs', 0));
}
