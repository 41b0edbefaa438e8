import type { JsonObject } from '../../jsonrpc/messages.ts';
import type { JsonSchema } from '../schema.ts';
import type { Open } from './common.ts';
import type { Role, SamplingContent } from './content.ts';
import type { Tool } from './features.ts';

/** A question as a form. Its schema is an object of strings, numbers, booleans and choices. */
export interface ElicitFormParams<FormSchema = JsonSchema> extends Open {
  mode?: 'form';
  message: string;
  requestedSchema: FormSchema;
}

/** A request that the user visit a page. Accepting it means consent, not that the visit is over. */
export interface ElicitUrlParams extends Open {
  mode: 'url';
  message: string;
  url: string;
}

/** What a user has filled in, by field. */
export type FormValues = Record<string, string | number | boolean | string[]>;

/** A user's answer. `decline` is a no; `cancel` is a question dismissed. */
export interface ElicitResult extends Open {
  action: 'accept' | 'decline' | 'cancel';
  content?: FormValues;
}

/** The checked answer to a form. */
export type FormAnswer<Values> =
  { action: 'accept'; content: Values } | { action: 'decline' | 'cancel'; content?: undefined };

/** One message to or from a model. */
export interface SamplingMessage extends Open {
  role: Role;
  content: SamplingContent | SamplingContent[];
}

/** The params of `sampling/createMessage`. */
export interface SampleParams extends Open {
  messages: SamplingMessage[];
  maxTokens: number;
  systemPrompt?: string;
  temperature?: number;
  stopSequences?: string[];
  includeContext?: 'none' | 'thisServer' | 'allServers';
  modelPreferences?: {
    hints?: { name?: string }[];
    costPriority?: number;
    speedPriority?: number;
    intelligencePriority?: number;
  };
  metadata?: JsonObject;
  tools?: Tool[];
  toolChoice?: { mode?: 'auto' | 'required' | 'none' };
}

/** What the model said, and which model it was. */
export interface SampleResult extends SamplingMessage {
  model: string;
  stopReason?: string;
}

/** A `file://` URI that the server may work in. */
export interface Root extends Open {
  uri: string;
  name?: string;
}

/** The result of `roots/list`. */
export interface ListRootsResult extends Open {
  roots: Root[];
}

/** A question in its wire form: elicitation, sampling or roots. */
export interface InputRequest {
  method: string;
  params?: JsonObject | undefined;
}

/** The result by which a handler says that it needs input before it can finish. */
export interface InputRequired extends Open {
  resultType: 'input_required';
  inputRequests?: Record<string, InputRequest>;
  requestState?: string;
}
