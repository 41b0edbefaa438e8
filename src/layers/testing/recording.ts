import type { Side, Transport } from '../../core.ts';

/** One message as it crossed the wire. */
export interface Recorded {
  readonly from: Side;
  readonly text: string;
}

/**
 * Wraps a client's transport so that every message, in both directions, is appended to `exchange`.
 *
 * @example await client.connect(recording(await transportTo({ url }), exchange));
 */
export function recording(transport: Transport, exchange: Recorded[]): Transport {
  return overriding(transport, {
    open(receiver) {
      const channel = transport.open(
        overriding(receiver, {
          receive(text, ...rest) {
            exchange.push({ from: 'server', text });
            receiver.receive(text, ...rest);
          },
        }),
      );
      return overriding(channel, {
        send(text, request) {
          exchange.push({ from: 'client', text });
          channel.send(text, request);
        },
      });
    },
  });
}

/** The target with some methods replaced. The others stay bound to the target, since they may use its private fields. */
function overriding<T extends object>(target: T, overrides: Partial<T>): T {
  return new Proxy(target, {
    get(_, key) {
      const value = Reflect.get(Object.hasOwn(overrides, key) ? overrides : target, key);
      return typeof value === 'function' ? value.bind(target) : value;
    },
  });
}
