// node bench/layers/auth.js: the share of its HTTP rate that a server keeps when it checks a token it has seen before.
import { fileURLToPath } from 'node:url';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { httpChannel } from '../drivers/channels.js';
import { RawClient } from '../drivers/raw-client.js';
import { startChild } from '../harness/child.js';
import { median } from '../harness/tally.js';
import { HANDSHAKE, MODERN, workloads } from '../workloads.js';

const GOAL = 0.85;
const IN_FLIGHT = 32;
const ROUNDS = 21;
const ROUND_SECONDS = 0.1;
const RESOURCE = 'https://notes.example/mcp';
const ISSUER = 'https://login.example';

/** In the child: the echo server, protected if it is given keys. They come from memory, as from a warm cache. */
async function serve(keys) {
  const { protect } = await import('../../dist/auth.js');
  const { serveHttp } = await import('../../dist/node.js');
  const { build } = await import('../servers/keel.js');
  const options = { resource: RESOURCE, issuer: ISSUER, jwksUri: `${ISSUER}/jwks`, scopes: ['notes:read'] };
  const auth = keys ? protect({ ...options, fetch: async () => new Response(keys) }) : undefined;
  const { url } = await serveHttp(await build(workloads.echo().setup), { port: 0, auth });
  process.send({ value: String(url) });
}

async function compare(revision, keys, token) {
  const withToken = { authorization: `Bearer ${token}` };
  const subjects = [
    { name: 'open', keys: '', headers: {} },
    { name: 'open, token ignored', keys: '', headers: withToken },
    { name: 'protected', keys, headers: withToken },
  ].map((subject) => ({ ...subject, child: startChild([fileURLToPath(import.meta.url), 'serve', subject.keys]) }));
  try {
    const urls = await Promise.all(subjects.map(({ child }) => child.next()));
    for (const [index, subject] of subjects.entries()) {
      subject.channel = httpChannel(urls[index], subject.headers);
      subject.client = await new RawClient(subject.channel, workloads.echo(), revision).open();
      subject.rates = [];
      await subject.client.run(IN_FLIGHT, 1);
    }
    for (let round = 0; round < ROUNDS; round++) {
      for (const { client, rates } of subjects) rates.push((await client.run(IN_FLIGHT, ROUND_SECONDS)).rate);
    }
  } finally {
    for (const { channel } of subjects) channel?.close();
    await Promise.all(subjects.map(({ child }) => child.stop()));
  }
  console.log(`${revision}, echo, ${IN_FLIGHT} connections, an RS256 token of ${token.length} bytes`);
  // Round by round, because the machine's speed drifts.
  const shareOf = ({ rates }) => median(rates.map((rate, round) => rate / subjects[0].rates[round]));
  for (const subject of subjects) {
    console.log(
      `  ${subject.name.padEnd(20)} ${median(subject.rates).toFixed(0)} calls/s  ${shareOf(subject).toFixed(2)}`,
    );
  }
  console.log(`  goal of ${GOAL}: ${shareOf(subjects.at(-1)) >= GOAL ? 'met' : 'missed'}`);
}

if (process.argv[2] === 'serve') await serve(process.argv[3]);
else {
  const { privateKey, publicKey } = await generateKeyPair('RS256');
  const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const claims = {
    iss: ISSUER,
    aud: RESOURCE,
    sub: crypto.randomUUID(),
    jti: crypto.randomUUID(),
    scope: 'notes:read',
  };
  const token = await new SignJWT(claims)
    .setProtectedHeader({ alg: 'RS256', typ: 'at+jwt' })
    .setIssuedAt()
    .setExpirationTime('1h')
    .sign(privateKey);
  for (const revision of [HANDSHAKE, MODERN]) await compare(revision, keys, token);
}
