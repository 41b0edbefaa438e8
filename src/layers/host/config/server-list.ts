// The servers of a configuration file, whichever host it was written for.
import { dirname, resolve } from 'node:path';
import { isObject, printable, quote } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import { hasOwnPlainName, plainName } from '../names.ts';
import { type Reading, serverOf } from './config-server.ts';
import { exclusionsOf } from './exclusions.ts';
import { commonEntry } from './foreign-entry.ts';
import { layoutOf, valueAt } from './formats.ts';
import type { Document } from './jsonc.ts';
import type { Mistake, Path } from './mistakes.ts';
import type { ServerSettings } from './options.ts';
import { type ConfigOptions, expander } from './variables.ts';

/** One server of a file, not yet read. */
export interface Listed {
  /** Its key in the file. */
  readonly key: string;
  /** Where its entry is. */
  readonly path: Path;
  /** Reads the entry, and adds its mistakes to those of the file. `offBy` is the key that switches the server off. */
  read(): { settings: ServerSettings | undefined; offBy?: string };
}

/** A file whose servers have been found. */
export interface ServerList {
  readonly document: Document;
  readonly root: JsonObject;
  readonly reading: Reading;
  /** By the names that a host gives them. */
  readonly servers: ReadonlyMap<string, Listed>;
  /** What the user should know of servers that are in the file, but not in this list. */
  readonly note: string | undefined;
}

const PROJECTS_SHOWN = 3;

/** Throws if the file has no list of servers. Other mistakes gather in `reading.mistakes`. */
export function listServers(file: string, options: ConfigOptions, read: (file: string) => Document): ServerList {
  const document = read(file);
  const root = isObject(document.value) ? document.value : {};
  const current = resolve(options.project ?? '.');
  const layout = layoutOf(root, file, current);
  document.refuse(layout.mistakes);

  const { dialect, workspace, lists, otherProjects } = layout;
  const paths = new Map(
    lists.flatMap((list) =>
      Object.keys(valueAt(root, list) as JsonObject).map((key) => [key, [...list, key]] as const),
    ),
  );
  const shown = otherProjects.slice(0, PROJECTS_SHOWN).map((folder) => quote(folder, 200));
  if (otherProjects.length > PROJECTS_SHOWN) shown.push(`${otherProjects.length - PROJECTS_SHOWN} more`);
  const elsewhere =
    shown.length > 0 ? `the servers of ${shown.join(', ')} apply only when run in that folder` : undefined;
  if (elsewhere && paths.size === 0) {
    document.refuse([{ path: ['projects'], message: `there is no server for ${quote(current, 200)}: ${elsewhere}` }]);
  }

  const mistakes: Mistake[] = [];
  const inputs = { ...inputDefaults(root), ...options.inputs };
  const scope = { ...options, inputs, dialect, workspace, folder: dirname(resolve(file)) };
  const reading: Reading = { mistakes, workspace, expand: expander(scope, mistakes) };
  const exclusionOf = exclusionsOf(root, file, layout, read, mistakes);
  const keys = [...paths.keys()];
  const servers = new Map<string, Listed>();
  for (const [key, path] of paths) {
    // The plain name would leave nothing of a key in another script, which therefore stays as it is.
    const name = /^[ -~]+$/.test(key) && hasOwnPlainName(key, keys) ? plainName(key) : key;
    const readEntry: Listed['read'] = () => {
      const written = valueAt(root, path);
      const { by, tools } = exclusionOf(key);
      const offBy = ownSwitch(written) ?? by;
      // A server that is switched off may lack its variables, and may still stand in allow-lists.
      if (offBy) return { settings: { target: { command: name }, disabled: true }, offBy };
      const settings = settingsOf(written, path, reading);
      const marks = tools.map((tool) => [tool, { ...settings?.tools?.[tool], disabled: true }]);
      if (settings && marks.length > 0) settings.tools = { ...settings.tools, ...Object.fromEntries(marks) };
      return { settings };
    };
    servers.set(name, { key, path, read: readEntry });
  }
  return { document, root, reading, servers, note: elsewhere && printable(`${file}: ${elsewhere}`) };
}

function ownSwitch(entry: unknown): string | undefined {
  if (!isObject(entry)) return undefined;
  return entry.disabled === true ? 'disabled' : entry.enabled === false ? 'enabled' : undefined;
}

/** Reads an entry of any host's form, and gives its mistakes the places that they have in the file. */
function settingsOf(written: unknown, path: Path, reading: Reading): ServerSettings | undefined {
  const { entry, inFile } = commonEntry(written);
  const { mistakes } = reading;
  const before = mistakes.length;
  const settings = serverOf(entry, path, reading);
  for (const { path: place, message } of mistakes.splice(before)) {
    mistakes.push({ path: [...path, ...inFile(place.slice(path.length))], message });
  }
  return settings;
}

/** The defaults of VS Code's `inputs`, by id. */
function inputDefaults(root: JsonObject): Record<string, string> {
  const inputs = [root.inputs, valueAt(root, ['mcp', 'inputs'])].flat().filter(isObject);
  return Object.fromEntries(
    inputs.flatMap((input) => (typeof input.default === 'string' ? [[input.id, input.default]] : [])),
  );
}
