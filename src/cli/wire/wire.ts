// Shared by `tap` and `replay`, which pass on other programs' messages as text, without a `Client`.
import { type Decoded, decode, McpError } from '../../core.ts';
import { isObject, META_REVISION, messageOf, noop, quote, within } from '../../extend.ts';
import { type RawHttpOptions, type ServerProcess, type StdioTarget, spawnServer } from '../../node/index.ts';

/** Options for `rawHttp` under which a 429 or 503 is passed on at once. Whether to wait is the host's choice. */
export const AS_IT_COMES: RawHttpOptions = { limits: { totalTimeout: 0 } };
/** How long a child has to exit by itself once its input has ended. */
const EXIT_GRACE_MS = 2000;

/** The messages in a text: one, or those of a batch. */
export function messagesIn(text: string): Decoded[] {
  return [decode(text)].flat();
}

/** The revision in a message's `_meta`. Revisions without a handshake state it in every request. */
export function statedRevision(message: Decoded): string | undefined {
  const meta = 'params' in message ? message.params?._meta : undefined;
  const stated = isObject(meta) ? meta[META_REVISION] : undefined;
  return typeof stated === 'string' ? stated : undefined;
}

/** The revision that an answer to `initialize` settles on. */
export function agreedRevision(message: Decoded): string | undefined {
  const agreed = message.type === 'result' && isObject(message.result) ? message.result.protocolVersion : undefined;
  return typeof agreed === 'string' ? agreed : undefined;
}

/** A server's process, once it has started. */
export interface Running extends Pick<ServerProcess, 'child'> {
  /** Resolves once it has exited, and its output has been read. */
  readonly ended: Promise<void>;
  /** Ends its input. If it does not then exit by itself, ends it and all that it started. */
  stop(): Promise<void>;
}

/** Starts a command whose pipes the caller reads. */
export async function start(target: StdioTarget): Promise<Running> {
  const { child, endTree } = await spawnServer(target).catch((cause) => {
    const why = cause.code === 'ENOENT' ? 'the command was not found' : messageOf(cause);
    throw new McpError('connection', 'not-sent', `Could not start ${quote(target.command)}: ${why}`, { cause });
  });
  child.stdin.on('error', noop);
  // The child's own children may hold its pipes open, so they are ended when it exits.
  // On Windows, a command that is not found has an `error` in place of its `exit`.
  const exited = new Promise((resolve) => child.once('exit', resolve).once('error', resolve)).then(endTree);
  const closed = new Promise((resolve) => child.once('close', resolve));
  return {
    child,
    ended: Promise.all([exited, closed]).then(() => undefined),
    async stop() {
      child.stdin.end();
      await within(EXIT_GRACE_MS, exited);
      await endTree();
      await exited;
    },
  };
}
