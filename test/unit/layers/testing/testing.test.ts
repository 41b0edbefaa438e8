import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import * as keel from 'mcp-keel';
import {
  clientSubject,
  parseTranscript,
  type Recorded,
  replay,
  type Subject,
  serverSubject,
  testClient,
  writeTranscript,
} from 'mcp-keel/testing';
import { describe, expect, test } from 'vitest';
import { referenceServer } from '../../../support/reference-server.js';

const transcript = (...lines: string[]) => ['transcript: 1', ...lines].join('\n');
const quick = { quiet: 0, timeout: 30 };

/** A server that says these texts at once, whatever it is sent. */
const saying = (...texts: string[]): Subject => ({
  role: 'server',
  open(observer) {
    for (const text of texts) observer.message(text);
    return { send() {} };
  },
});
const differencesOf = async (lines: string[], ...said: string[]) =>
  (await replay(transcript(...lines), saying(...said), quick)).differences;

describe('testClient', () => {
  test.each(keel.REVISIONS)('speaks %s', async (revision) => {
    const client = await testClient(referenceServer(keel), { revision });
    expect(client.negotiation.revision).toBe(revision);
    expect((await client.callTool({ name: 'echo', arguments: { text: 'hi' } })).content[0].text).toBe('hi');
    await client.close();
  });

  test('gives the server a context and a caller, and the client its callbacks', async () => {
    const server = new keel.Server({ name: 's', version: '1' });
    server.tool({ name: 'who' }, (_, call) => {
      const listed = call.listRoots();
      return listed ? `${call.context} ${call.caller.id} ${listed.roots[0].uri}` : call.needInput();
    });
    const client = await testClient(server, {
      context: 'db',
      caller: { id: 'u1' },
      listRoots: () => [{ uri: 'file:///a' }],
    });
    expect((await client.callTool({ name: 'who' })).content[0].text).toBe('db u1 file:///a');
    await client.close();
  });
});

describe('parseTranscript', () => {
  test.each([
    ['', /^t:1: A transcript starts with "transcript: 1"/],
    ['client: {}', /^t:1: A transcript starts/],
    ['# note\ntranscript: 2', /^t:2: The format "2" is unknown/],
    [transcript('title: Nothing'), /^t:1: The transcript has no message/],
    [transcript('', 'client: {"a":', '  1,}'), /^t:3: This is not JSON .* "raw" line/s],
    [transcript('clinet: {}'), /^t:2: "clinet" is unknown/],
    [transcript('against: proxy'), /^t:2: A role is server or client, not "proxy"/],
    [transcript('client: "{{ a b }}"'), /^t:2: .* is no placeholder/],
    [transcript('client: {"...": "{{typo}}"}'), /^t:2: "..." takes/],
    [transcript('let a: 1', 'let a: 2'), /^t:3: "a" is defined already/],
    [transcript('let a: 1', 'client: "{{a=2}}"'), /^t:3: "a" is a constant/],
    [transcript('any order', 'client: {}'), /^t:2: "any order" has no "end"/],
    [transcript('client: {}', 'end'), /^t:3: "end" has no "any order"/],
    [transcript('any order', 'silence'), /^t:3: "silence" cannot stand inside/],
    [transcript('silence: 5'), /^t:2: "silence" stands alone/],
    [transcript('client raw: {', '}'), /^t:2: A raw text takes one line/],
  ])('names the line and the cause in %j', (text, message) => {
    expect(() => parseTranscript(text, 't')).toThrow(message);
  });

  test('reads a file as editors save it', () => {
    const lines = ['transcript: 1', 'title: A: b', 'client: {"a": [', 'true,', '# why', 'null]}', 'silence'];
    const saved = `\ufeff${lines.map((line) => `\t${line} `).join('\r\n')}\r\n`;
    expect(parseTranscript(saved)).toEqual(parseTranscript(lines.join('\n')));
    expect(parseTranscript(saved)).toMatchObject({ title: 'A: b', steps: [{ line: 3 }, { line: 7 }] });
  });
});

describe('patterns', () => {
  test.each([
    // Pattern, a text that matches it, and one that does not.
    ['{"a":1,"b":2}', '{"b":2,"a":1.0}', '{"a":1,"b":2,"c":3}'],
    ['{"a":1}', '{"a":1}', '{"a":"1"}'],
    ['{"a":1,"...":"{{*}}"}', '{"a":1,"c":3}', '{"c":3}'],
    ['{"a?":null}', '{}', '{"a":1}'],
    ['{"a":"{{*}}"}', '{"a":null}', '{}'],
    ['{"a":"{{*=text}}"}', '{"a":""}', '{"a":1}'],
    ['{"a":"{{~eed}}"}', '{"a":"needle"}', '{"a":"hay"}'],
    ['{"a":"{{x}}","b":"{{x}}"}', '{"a":{"p":1,"q":2},"b":{"q":2,"p":1}}', '{"a":1,"b":"1"}'],
    ['{"a":[1,2]}', '{"a":[1,2]}', '{"a":[2,1]}'],
    ['{"a":["{{any order}}",1,2]}', '{"a":[2,1]}', '{"a":[2,1,1]}'],
    ['[{"id":1},{"id":2}]', '[{"id":2},{"id":1}]', '[{"id":2}]'],
    ['{"id":1784000000123456789}', '{"id":1784000000123456789}', '{"id":1784000000123456800}'],
    ['{"a":"n1784000000123456789"}', '{"a":"n1784000000123456789"}', '{"a":1784000000123456789}'],
    [String.raw`{"\\a?":"\\{{x}}"}`, '{"a?":"{{x}}"}', '{"a?":"y"}'],
    ['{"__proto__":1}', '{"__proto__":1}', '{}'],
    ['{"toString":"{{*}}"}', '{"toString":1}', '{}'],
  ])('%s', async (pattern, good, bad) => {
    expect(await differencesOf([`server: ${pattern}`], good)).toEqual([]);
    expect(await differencesOf([`server: ${pattern}`], bad)).not.toEqual([]);
  });

  test('are filled in with captures, constants and examples', async () => {
    const text = transcript(
      'let base: {"a": 1, "b": 1}',
      'server: {"state": "{{state}}"}',
      'client: {"...": "{{base}}", "b": 2, "c?": 3, "d": ["{{state}}", "{{id=7}}", "{{id}}", "{{name}}", "{{*=x}}"]}',
      'client raw: {"broken',
      String.raw`client raw: "\"a\tb "`,
    );
    const { exchange } = await replay(text, saying('{"state":1784000000123456789}'), quick);
    expect(exchange.slice(1).map((message) => message.text)).toEqual([
      '{"a":1,"b":2,"d":[1784000000123456789,7,7,"name","x"]}',
      '{"broken',
      '"a\tb ',
    ]);
  });
});

describe('replay', () => {
  test('reports each difference as data, and goes on after a mismatch', async () => {
    const lines = ['server: {"id":1,"result":{"a":[1],"b":2}}', 'silence', 'server: {"id":2}', 'server: {"id":3}'];
    expect(await differencesOf(lines, '{"id":1,"result":{"a":[5],"c":3}}', 'A \x1b[2J\nbanner')).toMatchObject([
      { kind: 'mismatch', line: 2, path: ['result', 'a', 0], expected: 1, actual: 5 },
      { kind: 'mismatch', line: 2, path: ['result', 'b'], expected: 2, actual: undefined },
      { kind: 'mismatch', line: 2, path: ['result', 'c'], expected: undefined, actual: 3 },
      { kind: 'unexpected', line: 3, message: String.raw`transcript:3: expected silence, got "A \u001b[2J\nbanner"` },
      { kind: 'missing', line: 4, expected: { id: 2 } },
    ]);
  });

  test('holds a subject to the order of the lines, except within a group', async () => {
    const [one, two, three] = ['{"id":1}', '{"id":2}', '{"id":3}'];
    const grouped = ['any order', `server: ${one}`, `server: ${two}`, 'end', `server: ${three}`];
    expect(await differencesOf(grouped, two, one, three)).toEqual([]);
    expect(await differencesOf(grouped, three, two, one)).not.toEqual([]);
    expect(await differencesOf([`server: ${one}`, `server: ${two}`], two, one)).toHaveLength(2);
    expect(await differencesOf(grouped, two)).toMatchObject([{ kind: 'missing', line: 3 }]);
  });

  test('expects silence at the end, but for the notifications that it is told to ignore', async () => {
    const subject = saying('{}', '{"method":"noise"}');
    expect((await replay(transcript('server: {}'), subject, quick)).differences).toMatchObject([
      { kind: 'unexpected' },
    ]);
    expect((await replay(transcript('server: {}'), subject, { ...quick, ignore: ['noise'] })).ok).toBe(true);
  });

  test('stops waiting when the subject ends, and closes it', async () => {
    let closes = 0;
    const subject: Subject = {
      role: 'server',
      open: ({ end }) => ({ send: () => void setTimeout(end, 1, 'it exited with 3'), close: () => void closes++ }),
    };
    const { differences } = await replay(transcript('client: {}', 'server: {}'), subject, { timeout: Infinity });
    expect(differences).toMatchObject([
      { kind: 'missing', message: 'transcript:3: expected {}, but it exited with 3' },
    ]);
    expect(closes).toBe(1);
  });

  test('reports an action that cannot be carried out, and refuses the wrong role', async () => {
    const { differences } = await replay(transcript('do: {"request":"ping"}', 'client: {}'), clientSubject(), quick);
    expect(differences).toMatchObject([
      { kind: 'failed', message: 'transcript:2: The first action must be "connect"' },
    ]);
    await expect(replay(transcript('against: server', 'client: {}'), clientSubject())).rejects.toThrow(
      /against a client/,
    );
  });

  test('refuses to wait for a client that nothing drives', async () => {
    await expect(replay(transcript('client: {}'), clientSubject())).rejects.toThrow(/has no "do" line/);
  });

  test('needs no timers', async () => {
    const options = { runtime: { setTimeout: undefined } };
    const ping = 'client: {"jsonrpc":"2.0","id":1,"method":"ping"}';
    const pong = 'server: {"jsonrpc":"2.0","id":1,"result":{}}';
    const subject = serverSubject(referenceServer(keel));
    expect((await replay(transcript(ping, pong), subject, options)).ok).toBe(true);
    expect((await replay(transcript(ping, pong, pong), subject, options)).differences).toMatchObject([
      { kind: 'missing' },
    ]);
  });
});

describe('writeTranscript', () => {
  test.each(keel.REVISIONS)(
    'a recording at %s holds for another instance, but not for a changed one',
    async (revision) => {
      const record: Recorded[] = [];
      const client = await testClient(referenceServer(keel, { onError() {} }), {
        revision,
        record,
        listRoots: () => [{ uri: 'file:///a' }],
        sample: () => ({ role: 'assistant', model: 'm', content: { type: 'text', text: '{{not a capture}}' } }),
      });
      await client.listTools();
      await client.listen({ toolsListChanged: true }, () => {});
      await client.callTool({ name: 'announce', arguments: { list: 'tools' } });
      await client.callTool({ name: 'in-turn' });
      await client.callTool({ name: 'crash' });
      await client.callTool({ name: 'unwritable', arguments: { kind: 'cycle' } }).catch(() => {});
      await Promise.all(['wait', 'count', 'release'].map((name) => client.callTool({ name }, { onProgress() {} })));
      const text = writeTranscript(record, { title: 'Two\nlines' });
      await client.close();

      const against = (options) =>
        replay(text, serverSubject(referenceServer(keel, { onError() {}, ...options })), { quiet: 0 });
      expect((await against({})).differences).toEqual([]);
      expect((await against({ instructions: 'Changed' })).differences).toMatchObject([
        { path: ['result', 'instructions'] },
      ]);
    },
  );

  test('whatever was recorded is sent and matched again as it was', async () => {
    const awkward = fc.constantFrom(
      '{{a}}',
      '{{any order}}',
      '...',
      'a?',
      '\\',
      '# x',
      '"',
      ' ',
      '\u2028',
      '\r',
      'id',
      '1',
    );
    const texts = fc.oneof(awkward, fc.string({ unit: 'binary' }));
    const values = fc.dictionary(texts, fc.oneof(texts, fc.array(texts), fc.jsonValue()));
    const messages = fc.oneof(
      texts,
      fc.json(),
      values.map((value) => JSON.stringify({ ...value, method: 'm' })),
    );
    const meaning = (text: string) => {
      try {
        return JSON.stringify(JSON.parse(text));
      } catch {
        return text;
      }
    };
    const holds = async (sent: string, said: string) => {
      const text = writeTranscript([
        { from: 'server', text: said },
        { from: 'client', text: sent },
      ]);
      const { differences, exchange } = await replay(text, saying(said), { runtime: { setTimeout: undefined } });
      expect(differences).toEqual([]);
      expect(meaning(exchange[1].text)).toBe(meaning(sent));
    };
    await fc.assert(fc.asyncProperty(messages, messages, holds), { seed: 1, numRuns: 300 });
  });
});

test("an action that rejects is a failed line, and doesn't wait for the timeout", async () => {
  const subject: Subject = { role: 'client', open: () => ({ send() {}, act: () => Promise.reject(new Error('No')) }) };
  const { differences } = await replay(transcript('do: {"connect": {}}', 'client: {}'), subject, { timeout: Infinity });
  expect(differences).toMatchObject([
    { kind: 'failed', line: 2, message: 'transcript:2: No' },
    { kind: 'missing', line: 3 },
  ]);
});

// The first release recorded this file. Unlike those in spec-fixtures, it is never edited.
test('a recording in version 1 of the format replays', async () => {
  const text = readFileSync(new URL('./version-1.transcript', import.meta.url), 'utf8');
  const serverSaying = (greeting: string) => {
    const server = new keel.Server({ name: 'notes', version: '1.0.0' });
    const inputSchema = { type: 'object', properties: { name: { type: 'string' } } } as const;
    server.tool({ name: 'greet', inputSchema }, ({ name }, call) =>
      call.state ? `${greeting}, ${name}` : call.needInput('again'),
    );
    return serverSubject(server);
  };
  expect((await replay(text, serverSaying('Hello'), { quiet: 0 })).differences).toEqual([]);
  expect((await replay(text, serverSaying('Bye'), { quiet: 0 })).differences).toMatchObject([
    { expected: 'Hello, {{Ann}}', actual: 'Bye, {{Ann}}' },
  ]);
});
