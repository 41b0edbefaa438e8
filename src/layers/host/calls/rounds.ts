// The rounds in which a server without a handshake asks its questions.
import { isObject } from '../../../extend.ts';
import { isMcpError, type JsonObject, type Limits, McpError } from '../../../index.ts';
import { isQuestion } from '../methods.ts';
import { type Party, signalOf } from '../party.ts';

/** Has a party answer the questions of an `input_required` result, and sends them with `again`, until it is done. */
export async function answerRounds(
  first: JsonObject,
  party: Party,
  { maxInputRounds, maxQuestionsPerRound }: Limits,
  again: (answers: JsonObject) => Promise<JsonObject>,
): Promise<JsonObject> {
  const fault = (message: string) => new McpError('protocol', 'answered', message);
  const answer = async ([key, question]: [string, unknown]) => {
    if (!isObject(question) || !isQuestion(question.method)) throw fault('The server asked a malformed question');
    if (!party.onQuestion) throw fault('The server asked a question, which the caller cannot answer');
    const params = isObject(question.params) ? question.params : undefined;
    return [key, await party.onQuestion({ ...question, method: question.method, params }, signalOf(party))];
  };
  let result = first;
  for (let round = 1; result.resultType === 'input_required'; round++) {
    const questions = Object.entries(result.inputRequests ?? {});
    if (round > maxInputRounds || questions.length > maxQuestionsPerRound)
      throw fault('The server asked too many questions');
    const answers = await Promise.all(questions.map(answer)).catch((error) => {
      throw isMcpError(error) ? fault(`A question was not answered: ${error.message}`) : error;
    });
    const inputResponses = questions.length > 0 ? Object.fromEntries(answers) : undefined;
    result = await again({ inputResponses, requestState: result.requestState ?? undefined });
  }
  return result;
}
