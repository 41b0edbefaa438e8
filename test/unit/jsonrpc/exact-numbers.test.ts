import fc from 'fast-check';
import { approximate, ExactNumber, exactNumbers, parseExact, stringifyExact } from 'mcp-keel/extend';
import { expect, it } from 'vitest';
import { LEGACY, newServer } from '../../support/harness.ts';
import { rawClient, rawServer } from '../../support/raw-peer.ts';

const ALTERED = ['9007199254740993', '-1000000000000000000000000', '0.12345678901234567890', '1e400', '2E-400'];

it.each(ALTERED)('%s keeps its digits, wherever it stands', (literal) => {
  const text = `{"a":[${literal},{"__proto__":${literal}}],"text":"\\" ${literal}"}`;
  const parsed = parseExact(text);
  expect(stringifyExact(parsed)).toBe(text);
  expect(approximate(parsed)).toEqual(JSON.parse(text));
  expect(JSON.stringify(parsed)).toBe(JSON.stringify(JSON.parse(text)));
});

it('leaves the numbers alone that a double holds', () => {
  expect(parseExact('[1.0,1.5000000000000000000,0.30000000000000004,1e100]')).toEqual([1, 1.5, 0.1 + 0.2, 1e100]);
  const same = (value) => void expect(parseExact(JSON.stringify(value))).toEqual(JSON.parse(JSON.stringify(value)));
  fc.assert(fc.property(fc.jsonValue(), same), { seed: 1 });
});

it('takes nothing but a number as its text', () => {
  expect(() => new ExactNumber('1,"admin":true')).toThrow('not a JSON number');
});

it('passes through a server, which checks it as a number', () => {
  const server = newServer({ numbers: exactNumbers });
  const schema = { type: 'object', properties: { id: { type: 'integer' } } } as const;
  server.tool({ name: 'echo', inputSchema: schema, outputSchema: schema }, (args) => ({ structuredContent: args }));
  const { link, lines } = rawClient(server, LEGACY);
  const id = '{"id":9007199254740993}';
  link.receive(
    `{"jsonrpc":"2.0","id":9007199254740995,"method":"tools/call","params":{"name":"echo","arguments":${id}}}`,
  );
  expect(lines).toEqual([
    `{"jsonrpc":"2.0","id":9007199254740995,"result":{"content":[{"type":"text","text":${JSON.stringify(id)}}],"structuredContent":${id}}}`,
  ]);
});

it('reaches the caller of a client', async () => {
  const { client, send, received } = await rawServer(LEGACY, {}, { numbers: exactNumbers });
  const answer = client.request('acme/order');
  send(`{"jsonrpc":"2.0","id":${received[0].id},"result":{"order":1234567890123456789}}`);
  expect(await answer).toEqual({ order: new ExactNumber('1234567890123456789') });
});
