import fc from 'fast-check';
import { expect, test } from 'vitest';
import { failure, MODERN, newServer, pair, textOf } from '../../support/harness.ts';
import { anyJson, forAll, slips } from './fuzzing.ts';

const server = newServer();
server.tool({ name: 'keep' }, ({ value }: any, call) =>
  call.state === undefined ? call.needInput([value]) : JSON.stringify(call.state),
);

async function keeper() {
  const client = await pair(server, MODERN);
  return (value: unknown, requestState?: any): Promise<any> =>
    client.callTool({ name: 'keep', arguments: { value }, requestState }, { input: 'manual' });
}

test('any state comes back as it was sealed, and only with its own request', async () => {
  const keep = await keeper();
  await forAll(100, anyJson, async (value) => {
    const { requestState } = await keep(value);
    expect(textOf(await keep(value, requestState))).toBe(JSON.stringify([value]));
    expect(await failure(keep([value], requestState))).toMatchObject({ code: -32602 });
  });
});

test('anything else in its place is refused', async () => {
  const keep = await keeper();
  const { requestState } = await keep(1);
  const alter = fc.oneof(
    slips(['=', ' ', '\n', 'A', '+', '-', '_', '/', 'k1.']),
    anyJson.map((value) => () => value ?? 0),
  );
  await forAll(400, alter, async (altered) => {
    const state = altered(requestState);
    if (state !== requestState) expect(await failure(keep(1, state))).toMatchObject({ code: -32602 });
  });
});
