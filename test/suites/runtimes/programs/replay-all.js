import { clientSubject, parseTranscript, replay, serverSubject } from 'mcp-keel/testing';
import { referenceServer } from './reference-server.js';
import transcripts from './transcripts.js';

/** Replays every transcript against each role that it is for. `options` go to both roles. */
export async function replayAll(keel, options) {
  const outcome = { replayed: 0, differences: [] };
  const quietly = { onError() {}, ...options };
  for (const [name, text] of Object.entries(transcripts)) {
    const transcript = parseTranscript(text, name);
    for (const role of transcript.against) {
      const subject = role === 'server' ? serverSubject(referenceServer(keel, quietly)) : clientSubject(quietly);
      const { differences } = await replay(transcript, subject, { quiet: 0 });
      outcome.replayed++;
      outcome.differences.push(...differences.map(({ message }) => `${role}: ${message}`));
    }
  }
  return outcome;
}
