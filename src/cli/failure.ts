import { ErrorCode, isMcpError, type McpError } from '../core.ts';
import { messageOf } from '../extend.ts';
import { oneLine } from './terminal/terminal.ts';

/** The exit codes. */
export const EXIT = { ok: 0, failed: 1, usage: 2, unreachable: 3, interrupted: 130 } as const;

/** Why a subcommand could not do its job. */
export interface Failure {
  readonly exitCode: number;
  readonly kind: string;
  /** Says what to do next, where that is known. */
  readonly message: string;
  readonly code?: number | undefined;
  readonly data?: unknown;
  readonly status?: number | undefined;
  readonly outcome?: string;
}

/** A mistake in the command line, or in a file that it names. */
export function usageError(message: string): Error {
  return Object.assign(new Error(message), { name: 'UsageError' });
}

const FILE_PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file or folder',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text. Save it as UTF-8',
};

/** The usage error for a file that cannot be read or written. */
export function fileError(file: string, cause: unknown): Error {
  return usageError(`${file}: ${FILE_PROBLEMS[`${(cause as NodeJS.ErrnoException).code}`] ?? messageOf(cause)}`);
}

/** The usage error for a port that cannot be listened at. */
export function portError(port: number, cause: unknown): Error {
  return usageError(`Cannot listen at port ${port} (${messageOf(cause)}). Choose another, or --http 0 for a free one`);
}

/** Any exception, in the terms of the command line. */
export function describeFailure(error: unknown): Failure {
  if (!isMcpError(error)) {
    const isUsage = ['UsageError', 'ConfigError'].includes((error as Error | undefined)?.name ?? '');
    const [exitCode, kind] = isUsage ? [EXIT.usage, 'usage'] : [EXIT.unreachable, 'internal'];
    return { exitCode, kind, message: messageOf(error) };
  }
  const { kind, code, data, status, outcome } = error;
  return { exitCode: EXIT.unreachable, kind, message: withNextStep(error), code, data, status, outcome };
}

/** Rewords an engine error for the command line: where it names an option of the API, this names the flag. */
function withNextStep({ kind, message, code, status, option, limit, method }: McpError): string {
  const next = (step: string) => `${message.replace(/\.$/, '')}. ${step}`;
  if (kind === 'timeout' && option === 'requestTimeout') {
    return `No answer${method ? ` to ${method}` : ''} came within ${limit} ms. To wait longer, raise --timeout`;
  }
  if (kind === 'auth') {
    return status && message.includes('`')
      ? `The server refused the credentials (HTTP ${status}). Check --header`
      : next('To use a token of your own, pass --header "Authorization: Bearer TOKEN"');
  }
  if (kind === 'not-negotiated') return next('mcp-keel inspect shows what the server speaks and offers');
  if (code !== undefined) {
    const said = `Error ${code}: ${oneLine(message, 1000).replace(/\.$/, '')}`;
    if (code === ErrorCode.MissingCapability && /roots/.test(message)) return `${said}. Pass --root FOLDER`;
    const isAboutUs = code === ErrorCode.InvalidParams || code === ErrorCode.ResourceNotFound;
    return isAboutUs ? `${said}. mcp-keel inspect shows what it offers` : said;
  }
  if (kind !== 'connection' || message.includes('\n')) return message;
  if (status === 404 || status === 405) return next("Check the URL's path, which is often /mcp");
  if (message.startsWith('Could not start')) return next('Check what follows --');
  return message.startsWith('Could not reach') ? next('Check the URL, and that the server is running') : message;
}
