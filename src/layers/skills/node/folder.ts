import type { Stats } from 'node:fs';
import { lstat, open, readdir, realpath } from 'node:fs/promises';
import { isAbsolute, join, relative, sep } from 'node:path';
import type { SourceFile, Tree } from '../snapshot.ts';

/** Links between folders can multiply a small tree beyond any bound. */
const MAX_ENTRIES = 100_000;
/** Such as `.env` and `.git`, and `..` on the way out. Kubernetes mounts files as links into `..data`, which is none. */
const PRIVATE_SEGMENT = /^\.(?!\..)/;

/** Lists a folder's files. One that must not be served throws when it is read, so only its own skill fails. */
export async function readFolder(folder: string | URL): Promise<Tree> {
  const root = await realpath(folder);
  const tree = new Map<string, SourceFile>();
  let entries = 0;

  /** `above` has the real paths of the folders that led here, the current one last. */
  async function walk(prefix: string, above: readonly string[]): Promise<void> {
    const here = above.at(-1) as string;
    const names = (await readdir(here)).filter((name) => !name.startsWith('.'));
    entries += names.length;
    if (entries <= MAX_ENTRIES) await Promise.all(names.map((name) => visit(prefix + name, join(here, name), above)));
  }

  async function visit(path: string, place: string, above: readonly string[]): Promise<void> {
    let mayBeFolder = true;
    try {
      const { real, found } = await follow(place);
      mayBeFolder = found.isDirectory();
      if (real !== place && !isInside(root, real)) {
        throw new Error('it is a link to a place that is hidden, or outside the folder');
      }
      if (above.includes(real)) throw new Error('it is a link to a folder that holds it');
      if (found.isDirectory()) await walk(`${path}/`, [...above, real]);
      else if (found.isFile()) tree.set(path, { size: found.size, read: () => readSame(real, found) });
      else throw new Error('it is neither a file nor a folder');
    } catch (error) {
      tree.set(path, { size: 0, read: () => Promise.reject(error), obstacle: mayBeFolder ? error : undefined });
    }
  }

  await walk('', [root]);
  if (entries > MAX_ENTRIES) throw new Error(`The folder ${root} has over ${MAX_ENTRIES} entries`);
  return tree;
}

/** What is at a place, or at the end of the links that start there. */
async function follow(place: string): Promise<{ real: string; found: Stats }> {
  const found = await lstat(place);
  if (!found.isSymbolicLink()) return { real: place, found };
  const real = await realpath(place);
  return { real, found: await lstat(real) };
}

function isInside(root: string, real: string): boolean {
  const way = relative(root, real);
  return !isAbsolute(way) && !way.split(sep).some((segment) => PRIVATE_SEGMENT.test(segment));
}

/** Reads a file only if it is still the one that was checked, and not a link that has taken its place. */
async function readSame(path: string, checked: Stats): Promise<Uint8Array> {
  const file = await open(path);
  try {
    const { dev, ino } = await file.stat();
    if (dev !== checked.dev || ino !== checked.ino) throw new Error('it was replaced while the folder was read');
    return await file.readFile();
  } finally {
    await file.close();
  }
}
