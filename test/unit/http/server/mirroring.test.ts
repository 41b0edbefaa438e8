// Names and arguments that 2026-07-28 mirrors in headers.
import { describe, expect, test } from 'vitest';
import { ADAPTERS, as, byName, startSite } from '../../../support/http/sites.ts';
import { modern, textOf } from '../../../support/http/wire.ts';

const base64 = (text: string) => `=?base64?${Buffer.from(text).toString('base64')}?=`;
const MISMATCH = [400, -32020, 7];

describe.each(ADAPTERS)('%s adapter', (adapter) => {
  test('Mcp-Name mirrors a URI, in Base64 where it must', async () => {
    const { url } = await startSite(adapter);
    const read = (name: string) => modern(url, 'resources/read', { uri: 'note://世' }, { 'mcp-name': name });
    expect((await (await read(base64('note://世'))).json()).result.contents[0].text).toBe('世');
    expect(await (await read('note://b')).refusal()).toEqual(MISMATCH);
  });

  test('inputSchemaOf names the headers of a tool that is not registered', async () => {
    const marking = (type: string) => ({
      type: 'object',
      properties: { region: { type, 'x-mcp-header': 'Region' } },
    });
    const schemas = { remote: marking('string'), echo: marking('string'), mismarked: marking('number') };
    const inputSchemaOf = (name: string, call) => (call.caller.id === 'ann' ? schemas[name] : undefined);
    const { url, server } = await startSite(adapter, { auth: byName, server: { inputSchemaOf } });
    server.handle('tools/call', () => ({ content: [] }));
    const call = async (caller: string, name: string, region?: string) => {
      const headers = { ...as(caller), 'mcp-param-region': region };
      return (await modern(url, 'tools/call', { name, arguments: { region: 'us' } }, headers)).refusal();
    };
    const served = [200, undefined, 7];
    expect(await call('ann', 'remote', 'us')).toEqual(served);
    for (const region of ['eu', undefined]) expect(await call('ann', 'remote', region)).toEqual(MISMATCH);
    // A registered tool has its own schema, and no client mirrors an annotation that is forbidden.
    for (const name of ['echo', 'mismarked', 'unknown']) expect(await call('ann', name)).toEqual(served);
    expect(await call('bob', 'remote')).toEqual(served);
  });

  const route = (url: string, args, params: Record<string, string>) => {
    const headers = Object.entries(params).map(([name, value]) => [`Mcp-Param-${name}`, value]);
    return modern(url, 'tools/call', { name: 'route', arguments: args }, Object.fromEntries(headers));
  };

  test.each([
    [{}, {}],
    [{}, { Unknown: 'x' }],
    [{ region: 'us west' }, { REGION: '  us west ' }],
    [
      { region: '', count: 0, dry: false },
      { Region: '', Count: '0', Dry: 'false' },
    ],
    [{ count: -42 }, { Count: '-42.0' }],
    [{ where: { zone: 'b' } }, { Zone: 'b' }],
    [{ region: ' 世界\n' }, { Region: base64(' 世界\n') }],
    [{ region: base64('x') }, { Region: base64(base64('x')) }],
    [{ region: '=?base64?eA==' }, { Region: '=?base64?eA==' }],
    [{ region: '=?BASE64?eA==?=' }, { Region: '=?BASE64?eA==?=' }],
  ])('the arguments %j agree with the headers %j', async (args, params) => {
    const { result } = await (await route((await startSite(adapter)).url, args, params)).json();
    expect(JSON.parse(textOf(result))).toEqual(args);
  });

  test.each([
    [{ region: 'us' }, {}],
    [{ region: '' }, {}],
    [{ dry: false }, {}],
    [{ where: { zone: 'b' } }, {}],
    [{ region: 'us' }, { Region: 'US' }],
    [{}, { Region: 'us' }],
    [{ region: null }, { Region: 'null' }],
    [{ dry: true }, { Dry: 'True' }],
    [{ count: 0 }, { Count: '' }],
    [{ count: 16 }, { Count: '0x10' }],
    [{ region: 'é' }, { Region: 'é' }],
    [{ region: 'x' }, { Region: '=?base64?eA?=' }],
    [{ region: 'x' }, { Region: '=?base64?e A==?=' }],
    [{ region: '\ufffd' }, { Region: '=?base64?/w==?=' }],
    [{ region: base64('x') }, { Region: base64('x') }],
  ])('the arguments %j do not agree with the headers %j', async (args, params) => {
    expect(await (await route((await startSite(adapter)).url, args, params)).refusal()).toEqual(MISMATCH);
  });
});
