// What a server lists, as the host names and marks it.

import { isObject } from '../../extend.ts';
import type { JsonObject, SchemaCheck, Tool } from '../../index.ts';
import type { Backend } from './backend.ts';
import { type Pin, versionOf } from './lock.ts';
import type { Marks, Risk, ServerSettings } from './options.ts';
import type { Subject } from './policy.ts';

/** A tool, prompt or resource that a request can be routed to. */
export interface Entry extends Subject {
  readonly backend: Backend;
  readonly marks: Marks & { readonly risk: Risk };
  /** As the server lists it, and as the host does. */
  readonly definition: JsonObject;
  readonly listed: JsonObject;
  /** It is a resource that a tool linked to, and has that tool's name. */
  readonly isLink?: boolean;
}

/** One server's definition of a tool. */
export interface ToolVersion extends Entry {
  /** `name@version`. */
  readonly id: string;
  readonly version: string;
  readonly definition: Tool;
  /** Compiled at the first call. */
  check?: SchemaCheck;
}

/** The configuration's word on a tool comes first, then its word on the server, then the lock's. */
export function marksOf(settings: ServerSettings, own: Marks | undefined, pin?: Pin): Entry['marks'] {
  const mark = <Key extends keyof Marks>(key: Key): Marks[Key] => own?.[key] ?? settings[key];
  return {
    owner: mark('owner') ?? pin?.owner,
    risk: mark('risk') ?? pin?.risk ?? (mark('readOnly') ? 'low' : 'high'),
    domain: mark('domain') ?? pin?.domain,
    readOnly: mark('readOnly'),
    idempotent: mark('idempotent'),
    approval: mark('approval'),
    disabled: mark('disabled'),
    degradation: mark('degradation'),
    replacement: mark('replacement'),
  };
}

/** One malformed tool would make strict clients reject the whole list, and with it every other server's tools. */
export function toolFault({
  inputSchema,
  outputSchema,
  description,
  title,
  annotations,
}: JsonObject): string | undefined {
  if (!isObject(inputSchema) || (inputSchema.type ?? 'object') !== 'object')
    return 'its inputSchema is not for an object';
  if (![description, title].every((text) => typeof (text ?? '') === 'string'))
    return 'its description or title is no text';
  const objects = [outputSchema, annotations, inputSchema.properties];
  if (!objects.every((each) => isObject(each ?? {})))
    return 'its outputSchema, annotations or properties are no object';
  return Array.isArray(inputSchema.required ?? []) ? undefined : 'the "required" of its inputSchema is no list';
}

/** A definition under the host's name for it. A null field is an absent one, and strict clients refuse it. */
export function renamed(definition: JsonObject, name: unknown): JsonObject {
  return { ...Object.fromEntries(Object.entries(definition).filter(([, value]) => value !== null)), name };
}

/** `primary` is the server whose name it bears. A second implementation falls under that one's marks too. */
export function toolVersion(backend: Backend, primary: Backend, definition: Tool, pin: Pin | undefined): ToolVersion {
  const name = `${primary.name}_${definition.name}`;
  const version = versionOf(backend.name, definition);
  const own = ({ settings: { tools = {} } }: Backend) =>
    Object.hasOwn(tools, definition.name) ? tools[definition.name] : undefined;
  return {
    id: `${name}@${version}`,
    name,
    version,
    family: primary.name,
    backend,
    marks: marksOf(primary.settings, { ...backend.settings, ...own(primary), ...own(backend) }, pin),
    definition,
    listed: { ...renamed(definition, name), inputSchema: { ...definition.inputSchema, type: 'object' } },
  };
}

export function pinOf({ backend, marks: { owner, risk, domain }, definition }: ToolVersion): Pin {
  return { server: backend.name, serverVersion: backend.version ?? '', owner, risk, domain, definition };
}
