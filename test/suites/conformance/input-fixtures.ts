// Handlers that need input. Each is written once and serves both eras.
import type { Server, ServerCall, ToolReturn } from 'mcp-keel';

const string = { type: 'string' } as const;
const form = (properties: Record<string, object>, required = Object.keys(properties)) =>
  ({ type: 'object', properties, required }) as const;
const sampling = (text: string, maxTokens = 100) => ({
  messages: [{ role: 'user' as const, content: { type: 'text' as const, text } }],
  maxTokens,
});
const titled = (...titles: string[]) => titles.map((title, index) => ({ const: `value${index + 1}`, title }));
const options = ['option1', 'option2', 'option3'];

const WITH_DEFAULTS = {
  name: { type: 'string', default: 'John Doe' },
  age: { type: 'integer', default: 30 },
  score: { type: 'number', default: 95.5 },
  status: { type: 'string', enum: ['active', 'inactive', 'pending'], default: 'active' },
  verified: { type: 'boolean', default: true },
};
const ENUMS = {
  untitledSingle: { type: 'string', enum: options },
  titledSingle: { type: 'string', oneOf: titled('First Option', 'Second Option', 'Third Option') },
  legacyEnum: {
    type: 'string',
    enum: ['opt1', 'opt2', 'opt3'],
    enumNames: ['Option One', 'Option Two', 'Option Three'],
  },
  untitledMulti: { type: 'array', items: { type: 'string', enum: options } },
  titledMulti: { type: 'array', items: { anyOf: titled('First Choice', 'Second Choice', 'Third Choice') } },
};

const askName = (call: ServerCall, key = 'user_name') =>
  call.elicit(key, { message: 'What is your name?', requestedSchema: form({ name: string }) });

/** Tells the answers once all are there, and asks for the rest until then. */
const tell = (call: ServerCall, label: string, answers: unknown[], state?: unknown): ToolReturn =>
  answers.every(Boolean) ? `${label}: ${JSON.stringify(answers)}` : call.needInput(state);

export function addInputFixtures(server: Server): void {
  const tool = (name: string, handler: (call: ServerCall) => ToolReturn) =>
    server.tool({ name, description: 'Asks the client for input' }, (_, call) => handler(call));

  server.tool(
    { name: 'test_sampling', description: 'Asks the model', inputSchema: form({ prompt: string }) },
    (args, call) => tell(call, 'LLM response', [call.sample('reply', sampling(String(args.prompt)))]),
  );
  server.tool(
    { name: 'test_elicitation', description: 'Asks the user', inputSchema: form({ message: string }) },
    (args, call) => {
      const requestedSchema = form({ username: string, email: string });
      return tell(call, 'User response', [call.elicit('user', { message: String(args.message), requestedSchema })]);
    },
  );
  for (const [name, fields] of [
    ['test_elicitation_sep1034_defaults', WITH_DEFAULTS],
    ['test_elicitation_sep1330_enums', ENUMS],
  ] as const) {
    const question = { message: 'Fill in the form', requestedSchema: form(fields, []) };
    tool(name, (call) => tell(call, 'Elicitation completed', [call.elicit('form', question)]));
  }

  for (const name of ['test_input_required_result_elicitation', 'test_streaming_elicitation']) {
    tool(name, (call) => {
      const who = askName(call);
      return who ? `Hello, ${who.content?.name ?? 'stranger'}!` : call.needInput();
    });
  }
  for (const name of ['test_input_required_result_sampling', 'test_missing_capability']) {
    tool(name, (call) =>
      tell(call, 'Sampled', [call.sample('capital_question', sampling('What is the capital of France?'))]),
    );
  }
  tool('test_input_required_result_list_roots', (call) => tell(call, 'Roots', [call.listRoots('client_roots')]));
  for (const name of ['test_input_required_result_request_state', 'test_input_required_result_tampered_state']) {
    tool(name, (call) => {
      const answer = call.elicit('confirm', {
        message: 'Please confirm',
        requestedSchema: form({ ok: { type: 'boolean' } }),
      });
      return tell(call, call.state === 'asked' ? 'state-ok' : 'state-lost', [answer], 'asked');
    });
  }
  tool('test_input_required_result_multiple_inputs', (call) => {
    const greeting = sampling('Generate a greeting', 50);
    return tell(
      call,
      'All',
      [askName(call), call.sample('greeting', greeting), call.listRoots('client_roots')],
      'asked',
    );
  });
  tool('test_input_required_result_multi_round', (call) => {
    const who = askName(call, 'step1');
    const colour =
      who &&
      call.elicit('step2', { message: 'What is your favorite color?', requestedSchema: form({ color: string }) });
    return tell(call, 'Both', [who, colour], { step: who ? 2 : 1 });
  });
  tool('test_input_required_result_capabilities', (call) => {
    const { elicitation, sampling: canSample } = call.negotiation.client.capabilities;
    return tell(call, 'What the client offers', [
      elicitation ? askName(call) : 'no elicitation',
      canSample ? call.sample('greeting', sampling('Generate a greeting')) : 'no sampling',
    ]);
  });
  server.prompt({ name: 'test_input_required_result_prompt', description: 'Asks for its context' }, (_, call) => {
    const message = 'What context should the prompt use?';
    const answer = call.elicit('user_context', { message, requestedSchema: form({ context: string }) });
    return answer ? `The context is ${answer.content?.context}` : call.needInput();
  });
}
