import { Tally } from '../harness/tally.js';
import { INFO } from '../servers/catalog.js';
import { expect, MODERN } from '../workloads.js';
import { fromBytes, toBytes } from './wire.js';

// All ids have eight digits, so two messages that differ only in their id have the same length and layout.
const FIRST_ID = 10_000_000;
const ID_LENGTH = 8;
const ID_MARK = 99_999_999;
const SUBSCRIPTION_ID = 'io.modelcontextprotocol/subscriptionId';
const SUBSCRIBE_BATCH = 100;

function readId(bytes, offset) {
  let id = 0;
  for (let at = offset; at < offset + ID_LENGTH; at++) {
    const digit = bytes.charCodeAt(at) - 48;
    if (!(digit >= 0 && digit <= 9)) return -1;
    id = id * 10 + digit;
  }
  return id;
}

/**
 * Keeps calls in flight on a channel and checks every answer, at less cost than the server has in answering.
 * An answer is parsed and checked in full, unless it equals, byte for byte but for the id, one that passed before.
 */
export class RawClient {
  #channel;
  #workload;
  #revision;
  #nextId = FIRST_ID;
  #started = 0;
  #requests = [];
  #calls = new Map();
  #passed = [];
  /** Where the latest answer had its id. Some engines write it last: then this is negative, and counts from the end. */
  #idOffset = 0;
  /** Parsed notifications, by their bytes. They repeat, because a lane keeps its progress token. */
  #notices = new Map();
  /** Each remembers the one that followed it last time: comparing with that is cheaper than hashing. */
  #lastNotice = {};
  /** The latest call of each lane. A lane makes one call at a time. */
  #lanes = [];
  #tally;
  /** What the step in progress waits for: `{ resolve, reject, onMessage? }`. */
  #waiting;
  #failure;

  constructor(channel, workload, revision) {
    this.#channel = channel;
    this.#workload = workload;
    this.#revision = revision;
    channel.onError = (error) => {
      this.#failure ??= error;
      this.#waiting?.reject(this.#failure);
    };
    channel.onMessage = (bytes) => {
      try {
        if (!this.#failure) this.#receive(bytes);
      } catch (error) {
        channel.onError(new Error(`${error.message}, in ${fromBytes(bytes.slice(0, 400))}`));
      }
    };
  }

  /** Makes the handshake, where the revision has one. */
  async open() {
    if (this.#revision !== MODERN) await this.handshake();
    return this;
  }

  /** Opens a new session, and leaves any earlier one behind. */
  async handshake() {
    const channel = this.#channel;
    const { capabilities = {} } = this.#workload;
    channel.session = undefined;
    const hello = this.#prepare('initialize', { protocolVersion: this.#revision, capabilities, clientInfo: INFO });
    const { result } = await this.#wait(
      () => channel.send(hello.join(this.#nextId++)),
      (message) => this.#waiting.resolve(message),
    );
    expect(result?.protocolVersion, this.#revision, 'the revision');
    channel.join?.(this.#revision);
    await this.#wait(() => {
      channel.onAccepted = this.#waiting.resolve;
      channel.send(this.#frame({ jsonrpc: '2.0', method: 'notifications/initialized' }));
      if (!channel.join) this.#waiting.resolve();
    });
  }

  /** Opens subscriptions to the workload's resource, and waits until each is acknowledged. */
  async subscribe(count) {
    const { uri } = this.#workload;
    const listen = this.#prepare('subscriptions/listen', { notifications: { resourceSubscriptions: [uri] } });
    for (let left = count; left > 0; left -= SUBSCRIBE_BATCH) {
      const ids = new Set(Array.from({ length: Math.min(left, SUBSCRIBE_BATCH) }, () => this.#nextId++));
      await this.#wait(
        () => {
          for (const id of ids) this.#channel.subscribe(listen.join(id));
        },
        ({ params }) => {
          expect(params?.notifications?.resourceSubscriptions?.[0], uri, 'the acknowledged resource');
          expect(ids.delete(params._meta[SUBSCRIPTION_ID]), true, 'a subscription of ours');
          if (ids.size === 0) this.#waiting.resolve();
        },
      );
    }
  }

  /** Keeps `inFlight` calls going for `seconds`, waits for the last, and resolves to the figures of a `Tally`. */
  async run(inFlight, seconds) {
    this.#tally = new Tally(seconds);
    await this.#wait(() => {
      for (let lane = 0; lane < inFlight; lane++) this.#start(lane, performance.now());
    });
    const figures = this.#tally.finish();
    this.#channel.rest();
    return figures;
  }

  #wait(begin, onMessage) {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#waiting = { resolve, reject, onMessage };
      begin();
    });
  }

  #frame(message) {
    const bytes = toBytes(JSON.stringify(message));
    const [before, after] = this.#channel.frame(message, bytes.length);
    return before + bytes + after;
  }

  /** A framed request, cut where its id goes. */
  #prepare(method, params, progressToken) {
    const _meta = {
      ...(progressToken && { progressToken }),
      ...(this.#revision === MODERN && {
        'io.modelcontextprotocol/protocolVersion': MODERN,
        'io.modelcontextprotocol/clientCapabilities': this.#workload.capabilities ?? {},
        'io.modelcontextprotocol/clientInfo': INFO,
      }),
    };
    if (Object.keys(_meta).length > 0) params = { ...params, _meta };
    return this.#frame({ jsonrpc: '2.0', id: ID_MARK, method, params }).split(ID_MARK);
  }

  #start(lane, started) {
    const { method, params, variants, progress, subscribers } = this.#workload;
    const variant = this.#started++ % variants;
    const key = progress ? lane * variants + variant : variant;
    this.#requests[key] ??= this.#prepare(method, params(variant), progress && lane + 1);
    const notices = progress ?? subscribers ?? 0;
    this.#lanes[lane] = { id: 0, lane, variant, started, notices, answered: false, told: undefined };
    this.#send(this.#requests[key], this.#lanes[lane]);
  }

  #send([before, after], call) {
    call.id = this.#nextId++;
    this.#calls.set(call.id, call);
    this.#channel.send(before + call.id + after);
  }

  #receive(bytes) {
    const likely = this.#lastNotice.next;
    const notice = likely?.bytes === bytes ? likely : this.#notices.size > 0 && this.#notices.get(bytes);
    if (notice) return this.#checkNotice(notice);
    const offset = this.#idOffset < 0 ? bytes.length + this.#idOffset : this.#idOffset;
    const call = offset > 0 && this.#calls.get(readId(bytes, offset));
    const passed = call && this.#passed[call.variant];
    if (passed && bytes.slice(0, offset) === passed.before && bytes.slice(offset + ID_LENGTH) === passed.after) {
      return this.#answered(call);
    }
    const message = JSON.parse(fromBytes(bytes));
    expect(message.jsonrpc, '2.0', 'jsonrpc');
    if (this.#waiting.onMessage) this.#waiting.onMessage(message);
    else if (message.method === undefined) this.#checkAnswer(message, bytes);
    else if (message.id === undefined) this.#checkNotice({ bytes, message, next: undefined });
    else this.#channel.send(this.#frame({ jsonrpc: '2.0', id: message.id, result: this.#workload.respond(message) }));
  }

  #checkAnswer(message, bytes) {
    const workload = this.#workload;
    const call = this.#calls.get(message.id);
    expect(call !== undefined, true, 'the id of a call in flight');
    const { result } = message;
    if (result?.resultType === 'input_required') {
      const inputResponses = {};
      for (const [key, request] of Object.entries(result.inputRequests))
        inputResponses[key] = workload.respond(request);
      this.#calls.delete(call.id);
      const params = { ...workload.params(call.variant), inputResponses, requestState: result.requestState };
      return this.#send(this.#prepare(workload.method, params), call);
    }
    if (result && this.#revision === MODERN) expect(result.resultType, 'complete', 'resultType');
    workload.check(message, call.variant);
    const offset = bytes.indexOf(`"id":${call.id}`) + '"id":'.length;
    this.#idOffset = offset > bytes.length / 2 ? offset - bytes.length : offset;
    this.#passed[call.variant] = { before: bytes.slice(0, offset), after: bytes.slice(offset + ID_LENGTH) };
    this.#answered(call);
  }

  #checkNotice(notice) {
    if (!notice.next) this.#notices.set(notice.bytes, notice);
    this.#lastNotice.next = notice;
    this.#lastNotice = notice;
    const { method, params } = notice.message;
    const { progress, uri } = this.#workload;
    // A change is announced by one call at a time, so its notices belong to the only call there is.
    const call = this.#lanes[progress ? params.progressToken - 1 : 0];
    expect(call.notices > 0, true, 'a notification still due');
    if (progress) {
      expect(method, 'notifications/progress', 'the notification');
      expect(params.progress, progress - call.notices + 1, 'the progress');
    } else {
      expect(method, 'notifications/resources/updated', 'the notification');
      expect(params.uri, uri, 'the changed resource');
      call.told ??= new Set();
      expect(call.told.size + 1, call.told.add(params._meta[SUBSCRIPTION_ID]).size, 'one notice a subscriber');
    }
    call.notices--;
    this.#settle(call);
  }

  #answered(call) {
    if (this.#workload.progress) expect(call.notices, 0, 'the number of reports missing');
    call.answered = true;
    this.#settle(call);
  }

  #settle(call) {
    if (!call.answered || call.notices > 0) return;
    this.#calls.delete(call.id);
    const now = performance.now();
    const timed = call.variant !== this.#workload.untimedVariant;
    if (this.#tally.add(call.started, now, timed)) this.#start(call.lane, now);
    else if (this.#calls.size === 0) this.#waiting.resolve();
  }
}
