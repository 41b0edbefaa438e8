import { createRequire } from 'node:module';
import type { Implementation } from '../core.ts';

/** How the command names itself. */
export function identity(): Implementation {
  return { name: 'mcp-keel', version: createRequire(import.meta.url)('mcp-keel/package.json').version };
}
