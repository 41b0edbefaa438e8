import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../../..', import.meta.url));

/** The folder of public test files: `json-schema/`, `uri-templates/` and `mcp/`. */
export const specDir = resolve(root, process.env.SPEC_DIR || '../shared/spec');

if (!existsSync(specDir)) {
  throw new Error(`No public test files at ${specDir}. Set SPEC_DIR to the folder that holds them.`);
}
