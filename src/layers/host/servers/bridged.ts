// A connection of the bridge's. Lists pass through it, and it remembers only the schemas that say which headers a call must have.
import { ErrorCode, isMcpError, type JsonObject, type ListName, type MaybePromise } from '../../../index.ts';
import type { Party } from '../party.ts';
import { Connection, type ConnectionSetup, type Principal } from './connection.ts';

/** What has arguments that headers may mirror. */
type Kind = 'tools' | 'events';
type Schemas = Map<string, JsonObject>;
type Announce = (list: ListName, principal: Principal) => void;

export class BridgedConnection extends Connection {
  readonly #announce: Announce;
  readonly #schemas = new Map<Kind, Schemas>();
  readonly #listings = new Map<Kind, Promise<Schemas>>();

  constructor(setup: ConnectionSetup, principal: Principal, announce: Announce) {
    super(setup, principal);
    this.#announce = announce;
  }

  /** A server need not announce what is new, so a name that is not known has it listed again. */
  inputSchemaOf(kind: Kind, name: string, party: Party): MaybePromise<JsonObject | undefined> {
    const known = this.#schemas.get(kind)?.get(name);
    if (known) return known;
    const listing = this.#listings.get(kind) ?? this.#list(kind, party).finally(() => this.#listings.delete(kind));
    this.#listings.set(kind, listing);
    return listing.then((schemas) => schemas.get(name));
  }

  forgetSchemas(): void {
    this.#schemas.clear();
  }

  protected listsChanged(lists: readonly ListName[], wasLost: boolean): void {
    this.forgetSchemas();
    // After a loss, the client's subscription reports each list once it has been restored.
    if (!wasLost) for (const list of lists) this.#announce(list, this.principal);
  }

  /** It rejects if the server has a list and does not give it, so that no call goes unchecked. */
  async #list(kind: Kind, { capabilities }: Party): Promise<Schemas> {
    const schemas: Schemas = new Map();
    const { maxPages } = (await this.attend({ capabilities }, () => this.open())).limits;
    try {
      for (let pages = 0, cursor: unknown; pages === 0 || (cursor != null && pages < maxPages); pages++) {
        const page = await this.send(`${kind}/list`, { cursor }, { capabilities });
        for (const item of [page[kind] ?? []].flat() as JsonObject[])
          schemas.set(`${item?.name}`, item?.inputSchema as JsonObject);
        cursor = page.nextCursor;
      }
    } catch (error) {
      if (!isMcpError(error) || (error.code !== ErrorCode.MethodNotFound && error.kind !== 'not-negotiated'))
        throw error;
    }
    this.#schemas.set(kind, schemas);
    return schemas;
  }
}
