// What `inspect` finds out about a server's extensions: its card, skills, events and apps.
import type { Client, JsonObject, Method, Tool } from '../../../core.ts';
import { isObject, messageOf } from '../../../extend.ts';
import { isToolFor, pageUriOf, type ToolUser } from '../../../layers/apps/index.ts';
import { fetchServerCard, type ServerCard } from '../../../layers/card/index.ts';
import { EVENTS_EXTENSION, type EventDescriptor, eventMethods } from '../../../layers/events/index.ts';
import { SKILLS_EXTENSION, type Skill, skillMethods, soundSkills } from '../../../layers/skills/common/index.ts';
import { proxyFetch } from '../../../node/index.ts';
import type { Target } from '../../arguments/target.ts';
import { counted } from '../../terminal/terminal.ts';

/** A tool that has a page, or that is not for both the model and pages. */
interface App {
  readonly tool: string;
  readonly page: string | undefined;
  readonly visibility: ToolUser[];
}

export interface ExtensionFindings {
  readonly skills: Skill[];
  readonly events: EventDescriptor[];
  readonly apps: App[];
}

export interface CardFindings {
  readonly card?: ServerCard | undefined;
  /** It is no fault, as a server that has never heard of cards may answer anything at that path. */
  readonly cardError?: string;
}

/** Sends a request if its method is available, and notes a failure as a fault. */
type Attempt = <Result>(method: string, capability: string, send: () => Promise<Result>) => Promise<Result | undefined>;

/** Puts the lists of the extensions that the server declares into the client's negotiation matrix. */
export function declareExtensions(client: Client): void {
  const { extensions } = client.negotiation.server.capabilities;
  if (extensions?.[SKILLS_EXTENSION]) client.declare(skillMethods.list);
  if (extensions?.[EVENTS_EXTENSION]) client.declare(eventMethods.list);
}

/** An unsound skill goes to the client's `onError`. No skill's file and no page is read. */
export async function surveyExtensions(
  client: Client,
  tools: readonly Tool[],
  attempt: Attempt,
  signal: AbortSignal,
): Promise<ExtensionFindings> {
  const list = <Result>(row: Method<JsonObject, Result>, extension: string) =>
    attempt(row.method, extension, () => client.list(row, undefined, { signal }));
  const skills = (await list(skillMethods.list, SKILLS_EXTENSION))?.skills ?? [];
  const events = (await list(eventMethods.list, EVENTS_EXTENSION))?.events ?? [];
  return { skills: soundSkills(client, skills), events: events.filter(isObject), apps: tools.flatMap(appOf) };
}

function appOf(tool: Tool): App[] {
  const page = pageUriOf(tool);
  const visibility = (['model', 'app'] as const).filter((user) => isToolFor(user, tool));
  return page === undefined && visibility.length === 2 ? [] : [{ tool: tool.name, page, visibility }];
}

/** Only a server at a URL can have a card. */
export async function findCard(target: Target, patience: number): Promise<CardFindings> {
  if ('command' in target) return {};
  try {
    return { card: await fetchServerCard(target.url, { fetch: proxyFetch, signal: AbortSignal.timeout(patience) }) };
  } catch (error) {
    return { cardError: messageOf(error) };
  }
}

/** The title and the rows of each table that there is something to show in. `short` cuts a description. */
export function extensionTables(
  { card, cardError, skills, events, apps }: ExtensionFindings & CardFindings,
  short: (text: unknown) => string,
): [string, unknown[][]][] {
  const fileCount = ({ resources }: Skill) => (resources === 'dynamic' ? resources : counted(resources.length, 'file'));
  const lists: Record<string, unknown[][]> = {
    Skills: skills.map((skill) => [skill.uri, fileCount(skill), short(skill.frontmatter.description)]),
    Events: events.map(({ name, delivery, description }) => [name, joined(delivery), short(description)]),
    Apps: apps.map(({ tool, page, visibility }) => [tool, page ?? 'no page', `for ${joined(visibility) || 'nobody'}`]),
  };
  const tables = Object.entries(lists).map(([title, rows]): [string, unknown[][]] => [
    `${title} (${rows.length})`,
    rows,
  ]);
  tables.push(['Card', card ? cardRows(card, short) : cardError ? [[cardError]] : []]);
  return tables.filter(([, rows]) => rows.length > 0);
}

function cardRows({ name, version, description, remotes }: ServerCard, short: (text: unknown) => string): unknown[][] {
  const addresses = Array.isArray(remotes) ? remotes.filter(isObject) : [];
  return [
    [name, version, short(description)],
    ...addresses.map(({ url, type, supportedProtocolVersions }) => [url, type, joined(supportedProtocolVersions)]),
  ];
}

/** A server may have sent anything in place of a list of words. */
function joined(words: unknown): string {
  return Array.isArray(words) ? words.filter((word) => typeof word === 'string').join(', ') : '';
}
