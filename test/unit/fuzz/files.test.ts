// The formats that people write: transcripts, a host's configuration, and its lock file.
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { emptyLock, readConfig, readLock, writeLock } from 'mcp-keel/host';
import { parseTranscript, writeTranscript } from 'mcp-keel/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { versionOf } from '../../../src/layers/host/rules/lock.ts';
import { anyJson, anyText, forAll, misshapen, misspelt } from './fuzzing.ts';

const PIECES = [...'{}[]",:\\\n\r#\0\x1b', '{{', '}}', '//', '/*', '$' + '{', '\ufeff', 'null', '"__proto__":{},'];
/** What would let a file write on the terminal that shows its error. */
const CONTROL = /[^\P{Cc}\n\t]/u;

describe('transcripts', () => {
  const folder = new URL('../../../spec-fixtures/2025-03-26/', import.meta.url);
  const samples = readdirSync(folder).map((name) => readFileSync(new URL(name, folder), 'utf8'));

  test('a mistake is a SyntaxError that names a line of the file', () =>
    forAll(600, misspelt(samples, [...PIECES, '\nend\n', '\nany order\n', '\nlet a: "{{a}}"\n']), (text) => {
      try {
        expect(parseTranscript(text, 'file').steps.length).toBeGreaterThan(0);
      } catch (error: any) {
        expect(error.name).toBe('SyntaxError');
        expect(Number(/^file:(\d+): /.exec(error.message)?.[1])).toBeLessThanOrEqual(text.split(/\r\n?|\n/).length);
        expect(error.message).not.toMatch(CONTROL);
      }
    }));

  test('any exchange is written in a way that can be read', () => {
    const message = { id: '{{id}}', method: 'a', params: { cursor: '...', 'b?': '\\', _meta: { progressToken: 1 } } };
    const spelt = JSON.stringify(message);
    const text = fc.oneof(
      anyText,
      misspelt([spelt], PIECES),
      misshapen([message, [message]]).map(JSON.stringify as any),
    );
    const exchange = fc.array(fc.record({ from: fc.constantFrom('client', 'server'), text }), {
      minLength: 1,
      maxLength: 4,
    });
    return forAll(400, fc.tuple(exchange, anyText), ([recorded, title]) => {
      const { steps } = parseTranscript(writeTranscript(recorded as any, { title }));
      expect(steps).toMatchObject(
        recorded.map(({ from, text }, index) => (steps[index]?.type === 'raw' ? { from, text } : { from })),
      );
    });
  });
});

describe("a host's files", () => {
  const folder = mkdtempSync(join(tmpdir(), 'fuzz-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'file.json');

  const spoilt = (sample: object) =>
    fc.oneof(
      misspelt([JSON.stringify(sample, null, 1)], PIECES),
      misshapen([sample]).map((value) => JSON.stringify(value)),
    );

  /** Gives nothing for a file that is refused in good order. */
  async function read<T>(text: string, reader: (file: string) => Promise<T>) {
    writeFileSync(file, text);
    return reader(file).catch((error) => {
      if (error.name !== 'ConfigError') throw error;
      expect(error.message).toMatch(/^.*file\.json:\d+:\d+: /);
      expect(error.message).not.toMatch(CONTROL);
    });
  }

  test('a configuration gives usable targets, or a ConfigError with a place', async () => {
    const config = {
      mcpServers: {
        notes: {
          command: 'node',
          args: ['a.js', 1],
          env: { KEY: '$' + '{env:KEY:-none}' },
          cwd: '.',
          disabledTools: ['a'],
        },
        web: {
          type: 'http',
          url: 'https://mcp.example/',
          headers: { a: 'b' },
          keel: { tools: { a: { risk: 'low' } } },
        },
      },
      keel: { lock: 'lock.json', audit: 'audit.log', tenants: { acme: { allow: ['notes_*'] } }, limits: {} },
    };
    const readIt = (path: string) => readConfig(path, { env: {} });
    writeFileSync(file, JSON.stringify(config));
    await readIt(file);
    await forAll(300, spoilt(config), async (text) => {
      const options = await read(text, readIt);
      for (const { target } of Object.values<any>(options?.servers ?? {})) {
        expect(target.command ?? new URL(target.url).protocol).toEqual(expect.any(String));
      }
    });
  });

  const lockOf = (definition: any) => {
    const pin = { server: 'notes', serverVersion: '1', risk: 'low' as const, tenants: ['acme'], definition };
    return {
      ...emptyLock(),
      tools: { [`notes.a@${versionOf('notes', definition)}`]: pin },
      withdrawn: { a: { b: 'c' } },
    };
  };

  test('a lock is read as it was written, whatever its tools say', () =>
    forAll(100, fc.tuple(anyText, anyJson), async ([key, value]) => {
      const lock = lockOf({ name: 'a', description: key, inputSchema: { properties: { [key]: value } } });
      await writeLock(file, lock);
      expect(JSON.stringify(await readLock(file))).toBe(JSON.stringify(lock));
    }));

  test('a spoilt lock never pins another definition', async () => {
    const definition = { name: 'a', description: 'Reads', inputSchema: { type: 'object', required: ['b'] } };
    await forAll(300, spoilt(lockOf(definition)), async (text) => {
      const lock = await read(text, readLock);
      for (const pin of Object.values(lock?.tools ?? {})) expect(pin.definition).toEqual(definition);
    });
  });
});
