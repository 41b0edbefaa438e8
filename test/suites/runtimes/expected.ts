import { parseTranscript } from 'mcp-keel/testing';
import { transcripts } from './hosts/project.js';

export { EXPECTED as CONVERSATION } from './programs/conversation.js';

/** What `replayAll` gives when every transcript has been replayed against each of its roles, with no difference. */
export const ALL_REPLAYED = {
  replayed: Object.values(transcripts).flatMap((text) => parseTranscript(text).against).length,
  differences: [],
};
