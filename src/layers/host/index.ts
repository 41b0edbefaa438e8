// mcp-keel/host: many servers behind one governed registry, a gateway that serves it, and a bridge for a single server.
export { type ArtifactStore, memoryArtifacts } from './artifacts.ts';
export type { AuditRecord, AuditSink } from './audit.ts';
export { type Bridge, type BridgeOptions, createBridge } from './bridge.ts';
export type { Comparison, Sample } from './compare.ts';
export { type ConfigOptions, lockFileOf, readConfig } from './config.ts';
export { checkLock } from './drift-check.ts';
export type { Action, Failure, FailureClass } from './failure.ts';
export { createGateway } from './gateway.ts';
export { Host, type HostChange } from './host.ts';
export { type Invoked, type InvokeOptions, META_CALL } from './invocation.ts';
export { emptyLock, type Lock, type Pin, readLock, writeLock } from './lock.ts';
export type {
  Decision,
  HostEvent,
  HostLimits,
  HostOptions,
  Marks,
  PolicyRequest,
  Risk,
  ServerSettings,
  Tenant,
} from './options.ts';
export type { ServerStatus } from './pool.ts';
export { type Drift, describeDrift } from './registry.ts';
export type { Difference } from './values.ts';
