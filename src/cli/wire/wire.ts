// What `tap` and `replay` share, which both carry messages that no client of ours has made.
import { type Decoded, decode, McpError } from '../../core.ts';
import { isObject, messageOf, quote } from '../../extend.ts';
import { type ServerProcess, type StdioTarget, spawnServer } from '../../node/index.ts';

const META_REVISION = 'io.modelcontextprotocol/protocolVersion';
/** How long a child has to exit by itself once its input has ended. */
const EXIT_GRACE_MS = 2000;

/** The messages in a text: one, or those of a batch. */
export function messagesIn(text: string): Decoded[] {
  return [decode(text)].flat();
}

/** The revision that a message states for itself, as those do that follow no handshake. */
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

/** A command that runs. */
export interface Running extends Pick<ServerProcess, 'child'> {
  /** Resolves once it has exited, and its output has been read. */
  readonly ended: Promise<void>;
  /** Ends its input, and after a while its whole tree. */
  stop(): Promise<void>;
}

/** Starts a command whose pipes the caller reads. */
export async function start(target: StdioTarget): Promise<Running> {
  const { child, endTree } = await spawnServer(target).catch((cause) => {
    const why = cause.code === 'ENOENT' ? 'the command was not found' : messageOf(cause);
    throw new McpError('connection', 'not-sent', `Could not start ${quote(target.command)}: ${why}`, { cause });
  });
  child.stdin.on('error', () => undefined);
  // What it has started may hold the pipes open.
  const exited = new Promise((resolve) => child.once('exit', resolve)).then(endTree);
  const closed = new Promise((resolve) => child.once('close', resolve));
  return {
    child,
    ended: Promise.all([exited, closed]).then(() => undefined),
    async stop() {
      child.stdin.end();
      const timer = setTimeout(endTree, EXIT_GRACE_MS);
      await exited;
      clearTimeout(timer);
    },
  };
}
