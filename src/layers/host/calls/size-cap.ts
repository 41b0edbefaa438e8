// Results that are too large for a model to read go to the artifact store, and a summary takes their place.
import { randomUUID } from 'node:crypto';
import { isObject, stringifyExact } from '../../../extend.ts';
import type { JsonObject } from '../../../index.ts';
import { notFound, unknownName } from '../failure.ts';
import { keyOf } from '../party.ts';
import type { ArtifactStore } from '../records/artifacts.ts';
import type { Events } from '../records/events.ts';
import { sha256 } from '../values.ts';
import type { Invocation } from './invocation.ts';

export const ARTIFACT_PREFIX = 'mcp-keel://artifacts/';
const ARTIFACT_TYPE = 'application/json';
const PREVIEW_LENGTH = 2000;

export class SizeCap {
  readonly #store: ArtifactStore;
  readonly #limit: number;
  readonly #events: Events;

  constructor(store: ArtifactStore, limit: number, events: Events) {
    this.#store = store;
    this.#limit = limit;
    this.#events = events;
  }

  /** For a result that is over the limit as a whole. It is never made a failure: if it cannot be stored, it goes as it is. */
  async apply(call: Invocation, result: JsonObject): Promise<JsonObject> {
    const blocks = result.content as (JsonObject | null)[];
    const [media, readable] = [blocks.filter(isMedia), blocks.filter((block) => !isMedia(block))];
    // Clients reject a success that lacks the structured content which the tool's schema promises.
    const promised = call.entry?.definition.outputSchema == null ? undefined : result.structuredContent;
    const structured = promised === undefined ? result.structuredContent : undefined;
    if (Buffer.byteLength(stringifyExact([readable, structured])) <= this.#limit) return result;

    const id = randomUUID();
    try {
      await this.#store.put(call.tenant, storedId(call, id), call.resultJson);
    } catch (error) {
      this.#events.failed('The artifact store', error);
      return result;
    }
    const uri = ARTIFACT_PREFIX + id;
    call.artifact = uri;
    const start = readable.find((block) => typeof block?.text === 'string')?.text ?? stringifyExact(structured) ?? '';
    const preview = `${start}`.slice(0, Math.min(PREVIEW_LENGTH, this.#limit / 4)).replace(/[\ud800-\udbff]$/, '');
    const ending = result.isError === true ? 'failed' : 'succeeded';
    const text =
      `The call ${ending}, but its result has ${call.resultBytes} bytes, over the limit of ${this.#limit}. Read ${uri} for the whole.` +
      (preview && `\nIt starts:\n${preview}`);
    const link = { type: 'resource_link', uri, name: 'result', mimeType: ARTIFACT_TYPE, size: call.resultBytes };
    return { ...result, content: [{ type: 'text', text }, link, ...media], structuredContent: promised };
  }

  /** Throws unless the artifact was made for this very caller. */
  async read(call: Invocation, uri: string): Promise<JsonObject> {
    const id = uri.slice(ARTIFACT_PREFIX.length);
    // A store may make a path of the id.
    const text = /^[\da-f-]{36}$/.test(id) ? await this.#store.get(call.tenant, storedId(call, id)) : undefined;
    if (text === undefined) throw unknownName(undefined, notFound(uri));
    return { contents: [{ uri, mimeType: ARTIFACT_TYPE, text }] };
  }
}

/** A store keeps tenants apart. With the caller in the id, a colleague who learns the URI finds nothing either. */
function storedId({ party: { caller } }: Invocation, id: string): string {
  return caller ? sha256(keyOf(caller) + id) : id;
}

/** A model takes in an image or a sound as that, however long its Base64 is. */
function isMedia(block: JsonObject | null): boolean {
  if (block?.type === 'image' || block?.type === 'audio') return true;
  const { blob, mimeType } = isObject(block?.resource) ? block.resource : {};
  return typeof blob === 'string' && /^(?:image|audio)\//i.test(`${mimeType}`);
}
