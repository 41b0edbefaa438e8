import { LOG_LEVELS, type LogLevel } from './types/index.ts';

/** Checks a level that the user's program gave. A misspelt one would otherwise drop messages in silence. */
export function ownLogLevel(level: LogLevel): LogLevel {
  if (!LOG_LEVELS.includes(level)) throw new TypeError(`A log level is one of ${LOG_LEVELS.join(', ')}`);
  return level;
}
