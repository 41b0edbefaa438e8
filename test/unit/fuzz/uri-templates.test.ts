import fc from 'fast-check';
import { expandUriTemplate, UriTemplate } from 'mcp-keel';
import { expect, test } from 'vitest';
import { MODERN, newServer } from '../../support/harness.ts';
import { rawClient } from '../../support/raw-peer.ts';
import { anyText, forAll, misspelt, slips, textFrom } from './fuzzing.ts';

const EXPRESSIONS = ['{a}', '{+b}', '{#c}', '{.d}', '{/e*}', '{;f}', '{?g,h}', '{&i*}', '{j:2}', '{k,l}'];
const LITERALS = ['x', 'xy', '/', '.', '?', '#', '=', 'é', '%C3%A9', '%2F'];
const URI_PIECES = [...LITERALS, '%', '%F', '%FF', '&', ';', ',', 'g=', '\ud800'];

const soundTemplate = textFrom([...EXPRESSIONS, ...LITERALS], 5).map((text) => `s:${text}`);
const values = fc.dictionary(fc.constantFrom(...'abcdefghijkl'), anyText, { minKeys: 6 });

test('any text is a template that can be matched and expanded, or is refused as invalid', () => {
  const text = misspelt(['s://{a}/x{/e*}{?g,h}', 's:{+b}.{j:2}{#c}'], [...'{}*:,.%0 é+?', '\ud800', '__proto__']);
  return forAll(1500, fc.tuple(text, values, slips(URI_PIECES)), ([written, given, slip]) => {
    let template: UriTemplate;
    try {
      template = new UriTemplate(written);
    } catch (error: any) {
      return expect(error.message).toMatch(/^Invalid URI template/);
    }
    const params = template.match(slip(expandUriTemplate(template, given)));
    expect(template.variables).toEqual(expect.arrayContaining(Object.keys(params ?? {})));
  });
});

test('a server finds the template that trying each in turn would', () => {
  const templates = fc.uniqueArray(soundTemplate, { minLength: 1, maxLength: 5 });
  return forAll(500, fc.tuple(templates, values, slips(URI_PIECES)), ([all, given, slip]) => {
    const server = newServer();
    for (const uriTemplate of all) server.resourceTemplate({ uriTemplate, name: 'any' }, () => uriTemplate);
    const peer = rawClient(server, MODERN);
    const literalLength = (template: string) => template.replace(/\{.*?\}/g, '').length;
    const ranked = all.toSorted((a, b) => literalLength(b) - literalLength(a)).map((each) => new UriTemplate(each));
    for (const uri of all.map((each) => expandUriTemplate(each, given)).flatMap((each) => [each, slip(each)])) {
      const [{ result }] = peer.request(1, 'resources/read', { uri });
      expect(result?.contents[0].text, uri).toBe(ranked.find((template) => template.match(uri))?.template);
    }
  });
});
