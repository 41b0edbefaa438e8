import { readdirSync, readFileSync } from 'node:fs';
import * as keel from 'mcp-keel';
import { clientSubject, parseTranscript, replay, serverSubject, type Transcript } from 'mcp-keel/testing';
import { referenceServer } from './reference-server.js';

const folder = new URL('../../spec-fixtures/', import.meta.url);

/** The transcripts of one revision. */
export function transcriptsOf(revision: string): Transcript[] {
  return readdirSync(new URL(revision, folder)).map((file) =>
    parseTranscript(readFileSync(new URL(`${revision}/${file}`, folder), 'utf8'), `${revision}/${file}`),
  );
}

/** Replays a transcript against our server or our client. `reported` is what reached `onError` meanwhile. */
export async function replayAgainst(role: keel.Side, transcript: Transcript) {
  const reported: unknown[] = [];
  const options = { validator: keel.validator, onError: (error) => reported.push(error) };
  const subject = role === 'server' ? serverSubject(referenceServer(keel, options)) : clientSubject(options);
  // In one process, whatever could break a silence has done so by the next turn of the event loop.
  return { ...(await replay(transcript, subject, { quiet: 0 })), reported };
}
