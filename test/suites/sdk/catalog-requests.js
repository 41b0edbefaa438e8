// Requests for all that servers/catalog.js offers, right and wrong.
const call = (name, args) => ['tools/call', { name, arguments: args }];
const prompt = (name, args) => ['prompts/get', { name, arguments: args }];
const complete = (ref, name, context) => ['completion/complete', { ref, argument: { name, value: 'x' }, context }];
const FAILURES = ['plain', 'text', 'coded', 'system', 'url'];
const GREET = { type: 'ref/prompt', name: 'greet' };

export const requests = [
  ...['tools', 'prompts', 'resources', 'resources/templates'].map((list) => [`${list}/list`, {}]),
  call('shapes', { from: { x: 1, z: 2 }, shout: 'hi', stray: 1 }),
  call('shapes', { from: { x: 'one' }, tags: ['c'] }),
  call('shapes', { from: { x: 1 }, slow: 'no' }),
  call('shapes'),
  call('bare', { a: 1 }),
  call('empty', { a: 1 }),
  call('empty'),
  call('strict', { a: 'a', b: 1 }),
  call('union', { b: 1 }),
  call('union', {}),
  call('returns', { result: { content: [], structuredContent: { sum: 1 } } }),
  call('returns', { result: { structuredContent: { sum: 1 } } }),
  call('returns', { result: { content: [], structuredContent: { sum: 'one' } } }),
  call('returns', { result: { content: [] } }),
  call('returns', { result: { content: [], isError: true } }),
  call('relays', { result: { own: 1 } }),
  call('relays', { result: { content: [{ type: 'text', text: 'a', secret: 1, annotations: { priority: 1 } }] } }),
  ...FAILURES.map((how) => call('fails', { how })),
  ...FAILURES.map((how) => prompt('fails', { how })),
  call('hidden'),
  call('missing'),
  call('reveal'),
  call('shown'),
  call('short', { a: 'a' }),
  call('annotated'),
  call('blank', {}),
  ...['notes://readme', 'notes://off', 'notes://none', 'notes://by/a%20b/1', 'notes://by/a,b/1', 'files:///a/b%20c.txt']
    .concat('find://all?q=a%26b&limit=2', 'many://x/1,2', 'many://x/1', 'no uri')
    .map((uri) => ['resources/read', { uri }]),
  prompt('greet', { team: 'red' }),
  prompt('greet', {}),
  prompt('greet'),
  prompt('plain'),
  prompt('missing'),
  complete(GREET, 'team', { arguments: { tone: 'dry' } }),
  complete(GREET, 'tone'),
  complete(GREET, 'mood'),
  complete({ type: 'ref/prompt', name: 'missing' }, 'team'),
  complete({ type: 'ref/resource', uri: 'notes://by/{user}/{id}' }, 'user'),
  complete({ type: 'ref/resource', uri: 'notes://readme' }, 'user'),
  complete({ type: 'ref/resource', uri: 'notes://none' }, 'user'),
  ['acme/unknown', {}],
];
