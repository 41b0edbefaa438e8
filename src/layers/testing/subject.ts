import type { AttachOptions, JsonObject, MaybePromise, Server, Side } from '../../core.ts';

/** What a subject tells the runner. */
export interface Observer {
  /** It has written one message. */
  message(text: string): void;
  /** A client has told its application something. The `got` lines are matched against these. */
  event(event: JsonObject): void;
  /** It will write no more, as when its process has exited. */
  end(reason: string): void;
}

/** The runner's end of a conversation with a subject. */
export interface SubjectChannel {
  /** Delivers one message. It must not wait for the answer. */
  send(text: string): MaybePromise<void>;
  /** Starts what a `do` line says. Without it, the client has to act by itself, and `do` and `got` are passed over. */
  act?(action: JsonObject): unknown;
  /** Called once, however the replay ends. */
  close?(): MaybePromise<void>;
}

/** A server or a client under test, behind any channel that carries whole messages. */
export interface Subject {
  readonly role: Side;
  open(observer: Observer): MaybePromise<SubjectChannel>;
}

/** A server in this process, as a subject. Each replay gets a connection of its own. */
export function serverSubject<Context>(server: Server<Context>, options?: AttachOptions<Context>): Subject {
  return {
    role: 'server',
    open(observer) {
      const link = server.attach((text) => observer.message(text), options);
      return { send: (text) => link.receive(text), close: () => link.abort() };
    },
  };
}
