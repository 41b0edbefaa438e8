// mcp-keel/extend: the small helpers that the engine's own layers are built with, for those who write more.
export { onAbort } from './engine/abort.ts';
export { withLimits } from './engine/limits.ts';
export { andThen, isThenable, noop } from './engine/maybe.ts';
export { LONGEST_DELAY, timerDelay, within } from './engine/timers.ts';
export { canonicalJson } from './jsonrpc/canonical.ts';
export { errorForPeer, overLimit } from './jsonrpc/errors.ts';
export { merge } from './jsonrpc/merge.ts';
export { isObject } from './jsonrpc/messages.ts';
export { messageOf, printable, quote } from './jsonrpc/text.ts';
export { describeIssues } from './protocol/compile.ts';
export { hasHandshake } from './protocol/revisions.ts';
export { resultOfToolError } from './protocol/tool-error.ts';
