// mcp-keel/host: many servers behind one governed registry, a gateway that serves it, and a bridge for a single server.
export type { Comparison, Sample } from './calls/compare.ts';
export type { Invoked, InvokeOptions } from './calls/invocation.ts';
export { checkLock } from './check-lock.ts';
export { readConfig } from './config/config-file.ts';
export { lockFileOf } from './config/keel-section.ts';
export { readTarget } from './config/named-server.ts';
export type {
  Budget,
  Decision,
  Grant,
  HostLimits,
  HostOptions,
  Isolation,
  PolicyRequest,
  RateLimit,
  ServerCredentials,
  ServerSettings,
  Tenant,
} from './config/options.ts';
export type { ConfigOptions } from './config/variables.ts';
export type { Action, Failure, FailureClass } from './failure.ts';
export { type Bridge, type BridgeOptions, createBridge } from './front/bridge.ts';
export { createGateway } from './front/gateway.ts';
export { Host, type Listing, type LocalSettings, type ServerStatus } from './host.ts';
export type { Marks, Risk, ToolMarks } from './marks.ts';
export { META_CALL } from './party.ts';
export { type ArtifactStore, memoryArtifacts } from './records/artifacts.ts';
export type { AuditRecord, AuditSink } from './records/audit.ts';
export type { HostChange, HostEvent } from './records/events.ts';
export { type Order, ReleaseDesk, type ReleaseStatus, type ToolStatus } from './release-desk.ts';
export type { Counters } from './rules/counters.ts';
export { type Drift, describeDrift } from './rules/drift.ts';
export {
  type Change,
  emptyLock,
  type Lock,
  lastChangeOf,
  type Pin,
  readLock,
  type ServerPins,
  writeLock,
} from './rules/lock.ts';
export type { PinnedKind } from './rules/pins.ts';
export { type OverdueReview, overdueReviews } from './rules/reviews.ts';
export type { State as ServerState } from './servers/monitored.ts';
export type { PoolLimits } from './servers/pool.ts';
export { type Difference, describeDifference } from './values.ts';
