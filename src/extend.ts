// mcp-keel/extend: the small helpers that the engine's own layers are built with, for those who write more.
export { onAbort } from './engine/abort.ts';
export { busy } from './engine/busy.ts';
export { withLimits } from './engine/limits.ts';
export { andThen, isThenable, noop } from './engine/maybe.ts';
export { LONGEST_DELAY, timerDelay, within } from './engine/timers.ts';
export { shownUrl } from './http/client/target.ts';
export { canonicalJson } from './jsonrpc/canonical.ts';
export { errorForPeer, overLimit } from './jsonrpc/errors.ts';
export { ExactNumber, stringifyExact } from './jsonrpc/exact-number.ts';
export { merge } from './jsonrpc/merge.ts';
export { isObject } from './jsonrpc/messages.ts';
export { approximate, exactNumbers, parseExact } from './jsonrpc/read-exact.ts';
export { exceedsBytes, messageOf, printable, quote } from './jsonrpc/text.ts';
export { weigh } from './jsonrpc/weight.ts';
export { describeIssues } from './protocol/compile.ts';
export { hasHandshake } from './protocol/revisions.ts';
export { resultOfToolError } from './protocol/tool-error.ts';
export { plainSpelling, type UriMatch, UriTable } from './protocol/uri-table.ts';
