import { type CallToolResult, type Client, isMcpError } from '../../core.ts';
import { quote } from '../../extend.ts';
import { usageError } from '../failure.ts';
import { suggestion } from './suggestion.ts';

const NAMES_SHOWN = 8;

/**
 * Throws a usage error if a request failed, or a tool did, because the server has nothing of that name.
 * The list is fetched only then, since a server may serve what it does not list.
 */
export async function blameName(
  client: Client,
  kind: 'tool' | 'prompt',
  name: string,
  failure: unknown,
  signal: AbortSignal,
): Promise<void> {
  // Some servers give a failed result for an unknown tool, which then names it.
  const isRefusal = isMcpError(failure)
    ? failure.kind === 'protocol'
    : JSON.stringify((failure as CallToolResult | undefined)?.content ?? '').includes(name);
  if (!isRefusal) return;
  const listing =
    kind === 'tool'
      ? client.listTools(undefined, { signal }).then(({ tools }) => tools)
      : client.listPrompts(undefined, { signal }).then(({ prompts }) => prompts);
  const names = await listing.then((items) => items.map((item) => `${item.name}`)).catch(() => undefined);
  if (!names || names.includes(name)) return;
  const offered =
    names.length > NAMES_SHOWN
      ? `mcp-keel inspect lists its ${names.length} ${kind}s`
      : `It has ${names.map((each) => quote(each)).join(', ') || 'none'}`;
  throw usageError(`The server has no ${kind} ${quote(name)}. ${suggestion(name, names) ?? offered}`);
}
