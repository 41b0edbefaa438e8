import { REVISIONS } from 'mcp-keel';
import { describe, expect, test } from 'vitest';
import { replayAgainst, transcriptsOf } from '../support/transcripts.ts';

/** How many failures the server must report locally: a tool that throws, and three results that cannot be written. */
const REPORTS = { 'tools.transcript': 1, 'envelopes.transcript': 3 };

describe.each(REVISIONS)('%s', (revision) => {
  for (const transcript of transcriptsOf(revision)) {
    const file = transcript.name.split('/')[1];
    test.each(transcript.against)(`${file} against the %s`, async (role) => {
      const { differences, reported } = await replayAgainst(role, transcript);
      expect(differences.map(({ message }) => message)).toEqual([]);
      expect(reported).toHaveLength((role === 'server' && REPORTS[file]) || 0);
    });
  }
});
