import type { StreamFollower, StreamStore } from '../../core.ts';
import type { Connection } from './connection.ts';
import { EVEN_IF_FULL, NOW } from './lua.ts';

interface Following {
  readonly key: string;
  readonly follower: StreamFollower;
  /** The number of the latest event that it has been given. */
  after: number;
  /** `stale` is for one that was woken during a read, and so has to read again. */
  state: 'idle' | 'reading' | 'stale';
}

const EVENTS_PER_PAGE = 2048;
const BYTES_PER_PAGE = 524_288;

const READ = `${NOW}
local room, after = tonumber(ARGV[1]), tonumber(ARGV[2])
local count, lease, closed = unpack(redis.call('HMGET', KEYS[1], 'count', 'lease', 'closed'))
if not count then return {'missing'} end
local state = closed == '1' and 'closed' or tonumber(lease) < now and 'abandoned' or 'open'
if after > tonumber(count) then return {state == 'open' and 'behind' or 'gone'} end
local last, size = after, 0
while last < tonumber(count) and last - after < ${EVENTS_PER_PAGE} and size < ${BYTES_PER_PAGE} do
  last = last + 1
  size = size + redis.call('HSTRLEN', KEYS[1], last)
end
if size > room then return size end
local page = {last < tonumber(count) and 'more' or state}
for index = after + 1, last do
  local data = redis.call('HGET', KEYS[1], index)
  if not data then return {'gone'} end
  page[#page + 1] = data
end
if state ~= 'closed' then
  ${EVEN_IF_FULL}
  redis.call('HSET', KEYS[1], 'followed', 1)
end
return page`;

/** `missing` is for a stream that Redis does not have, and `behind` for one that lacks events which the client has. */
type Page = [state: 'open' | 'more' | 'closed' | 'abandoned' | 'missing' | 'behind' | 'gone', ...events: string[]];

const RETRY_MS = 100;
const RETRIES = { missing: 1, behind: 20 };

/** Follows streams on Redis, a page at a time. */
export function streamReader(redis: Connection, keyOf: (key: string) => string): StreamStore['follow'] {
  const followings = new Map<string, Set<Following>>();
  const all = (): Following[] => [...followings.values()].flatMap((each) => [...each]);
  const isOn = (following: Following): boolean => followings.get(following.key)?.has(following) === true;

  function stop(following: Following): void {
    const others = followings.get(following.key);
    if (others?.delete(following) && others.size === 0) followings.delete(following.key);
  }

  function end(following: Following): void {
    if (!isOn(following)) return;
    stop(following);
    redis.guard(() => following.follower.end());
  }

  async function read({ key, after }: Following): Promise<Page> {
    const page = await redis.read<Page>(READ, keyOf(key), [after]);
    // With its writer dead and nothing left to give, a client that came back again and again would wait for ever.
    if (page[0] === 'abandoned') page[0] = redis.recovering ? 'open' : page.length > 1 ? 'closed' : 'gone';
    return page;
  }

  /** An event goes to its client before it goes to Redis, so the client may be back before it is stored. */
  async function readFirst(following: Following): Promise<Page | undefined> {
    for (let retries = 0; ; retries++) {
      const page = await read(following);
      const [state] = page;
      if (state !== 'missing' && state !== 'behind') return state === 'gone' ? undefined : page;
      if (retries >= RETRIES[state]) return undefined;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  function deliver(following: Following, [state, ...events]: Page): void {
    for (const data of events) {
      if (isOn(following)) redis.guard(() => following.follower.event(++following.after, data));
    }
    if (state === 'more') following.state = 'stale';
    else if (state !== 'open') end(following);
  }

  async function catchUp(following: Following): Promise<void> {
    const isReading = following.state !== 'idle';
    following.state = 'stale';
    if (isReading) return;
    while (following.state === 'stale' && isOn(following)) {
      following.state = 'reading' as Following['state'];
      deliver(following, await read(following).catch((): Page => ['gone']));
    }
    following.state = 'idle';
  }

  redis.listen('wake', (key) => followings.get(key)?.forEach(catchUp));
  redis.onDown.add(() => all().forEach(end));
  // A writer that dies wakes nobody.
  redis.onBeat.add(() => all().forEach(catchUp));

  return async (key, after, follower) => {
    if (!Number.isSafeInteger(after) || after < 0) return undefined;
    const following: Following = { key, follower, after, state: 'reading' };
    const page = await readFirst(following);
    if (!page) return undefined;
    followings.set(key, (followings.get(key) ?? new Set()).add(following));
    deliver(following, page);
    // A wake-up travels on another connection, and may have overtaken the page.
    following.state = 'idle';
    void catchUp(following);
    return () => stop(following);
  };
}
