// Both roles over stdio, with real child processes.
import { once } from 'node:events';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { listenLocally } from '../../support/bindings.ts';
import { connectTo, launch, script } from '../../support/children.ts';
import { ERAS, failure, MODERN, say, text, until } from '../../support/harness.ts';
import { callLine } from '../../support/raw-peer.ts';

const messagesIn = (stdout: string) =>
  stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

describe('a server', () => {
  it('reads untidy input, and keeps stdout for messages', async () => {
    const { child, ended } = launch(script('keel', '{"limits":{"maxMessageBytes":1000}}'));
    const lines = [
      callLine(1, 'echo', { text: 'é😀' }),
      '',
      callLine(2, 'echo', { text: 'x'.repeat(200_000) }),
      callLine(3, 'print'),
    ];
    child.stdin.end(`\ufeff${lines.join('\r\n')}`);
    const { code, stdout, stderr } = await ended;
    expect(messagesIn(stdout)).toMatchObject([
      { id: 1, result: { content: [text('é😀')] } },
      { id: 2, error: { code: -32600, message: expect.stringContaining('maxMessageBytes') } },
      { id: 3, result: { content: [text('printed')] } },
    ]);
    expect([code, stderr]).toEqual([0, 'from console.log\nfrom stdout.write\n']);
  });

  it('outlasts a line that is far larger than its heap', async () => {
    const { child, ended } = launch(script('keel', '{"limits":{"maxMessageBytes":1000000}}'), {
      NODE_OPTIONS: '--max-old-space-size=32',
    });
    const megabyte = Buffer.alloc(1_000_000, 'x');
    for (let sent = 0; sent < 128; sent++) if (!child.stdin.write(megabyte)) await once(child.stdin, 'drain');
    child.stdin.end(`\n${callLine(1, 'echo', { text: 'after' })}\n`);
    expect(messagesIn((await ended).stdout)).toMatchObject([{ error: { code: -32600 } }, { id: 1, result: {} }]);
  });

  it('answers the calls in flight at the end of its input, within the grace period, and exits', async () => {
    const { child, ended } = launch(script('keel', '{"limits":{"shutdownGrace":400}}'));
    child.stdin.end(`${callLine(1, 'sleep', { ms: 20 })}\n${callLine(2, 'sleep', { ms: 60_000 })}\n`);
    const { code, stdout, stderr } = await ended;
    expect(messagesIn(stdout)).toMatchObject([
      { id: 1, result: { content: [text('rested')] } },
      { id: 2, error: { message: expect.stringContaining('shutdownGrace') } },
    ]);
    expect([code, stderr]).toEqual([0, '']);
  });

  it('starts no new work while its reader stalls, and loses none', async () => {
    const { child, output, ended } = launch(script('keel'));
    child.stdout.pause();
    const large = Array.from({ length: 20 }, (_, index) => callLine(index + 1, 'large'));
    child.stdin.end([callLine(0, 'print'), ...large, callLine(21, 'print')].join('\n'));
    const prints = () => output.stderr.split('console.log').length - 1;
    await until(() => expect(prints()).toBeGreaterThan(0));
    await new Promise((resolve) => setTimeout(resolve, 200));
    expect(prints()).toBe(1);
    child.stdout.resume();
    expect(messagesIn((await ended).stdout).map(({ id, result }) => result && id)).toEqual([...Array(22).keys()]);
  });

  it('closes quietly when its reader goes away', async () => {
    const { child, ended } = launch(script('keel'));
    child.stdout.destroy();
    child.stdin.write(`${callLine(1, 'sleep', { ms: 60_000 })}\n${callLine(2, 'large')}\n`);
    expect(await ended).toMatchObject({ code: 0, stderr: '' });
  });
});

describe('a client', () => {
  it('gives the child a few harmless variables, and those that it is told to', async () => {
    vi.stubEnv('HOST_SECRET', 'hunter2');
    onTestFinished(() => void vi.unstubAllEnvs());
    const client = await connectTo({ ...script('keel'), env: { GIVEN: 'a b; $HOME', HOME: undefined } });
    const env = JSON.parse(await say(client, 'env'));
    expect(env).toMatchObject({ GIVEN: 'a b; $HOME', PATH: process.env.PATH });
    expect([env.HOST_SECRET, env.HOME, env.VITEST]).toEqual([undefined, undefined, undefined]);
    expect(client.negotiation.revision).toBe(MODERN);
  });

  it('names a command or a directory that is missing', async () => {
    const missing = {
      'no-such-command': { command: 'no-such-command' },
      'no-such-place': { ...script('keel'), cwd: 'no-such-place' },
    };
    for (const [name, target] of Object.entries(missing)) {
      expect(await failure(connectTo(target))).toMatchObject({
        kind: 'connection',
        outcome: 'not-sent',
        message: expect.stringContaining(name),
      });
    }
  });

  it('says why a child died as it started', async () => {
    const args = ['-e', 'console.error("No API key"); process.exit(7)'];
    expect(await failure(connectTo({ command: process.execPath, args }))).toMatchObject({
      kind: 'connection',
      exitCode: 7,
      message: expect.stringMatching(/7.*No API key/s),
    });
  });

  it.each(ERAS)('on %s reports a crash, respawns, and restores its subscriptions', async (revision) => {
    const client = await connectTo(script('keel'), { revisions: [revision] });
    const heard: unknown[] = [];
    await client.listen({ resourceSubscriptions: ['note://1'] }, ({ params }) => heard.push(params.uri));
    const pid = await say(client, 'pid');
    const inFlight = [say(client, 'sleep', { ms: 60_000 }), say(client, 'crash')].map(failure);
    for (const error of await Promise.all(inFlight)) {
      expect(error).toMatchObject({ kind: 'connection', outcome: 'unknown', exitCode: 3, method: 'tools/call' });
      expect(error.message).toMatch(/code 3.*The disk is on fire/s);
    }
    // What happened in the gap is unknown, so the listener is told to look again.
    await until(() => expect(heard).toEqual(['note://1']));
    expect(await say(client, 'pid')).not.toBe(pid);
    await say(client, 'touch', { uri: 'note://1' });
    expect(heard).toEqual(['note://1', 'note://1']);
  });

  it.each([
    ['refuses', 1],
    ['ignores', 1],
    ['late', 1],
    ['exits', 2],
  ])('connects to an old server whose way with discovery is "%s", with %i spawns', async (manner, spawns) => {
    let stderr = '';
    const onStderr = (chunk: string) => {
      stderr += chunk;
    };
    const client = await connectTo({ ...script('old', manner), onStderr }, { limits: { probeTimeout: 100 } });
    expect([client.negotiation.revision, await say(client, 'any')]).toEqual(['2024-11-05', 'old']);
    await until(() => expect(stderr).toBe('started\n'.repeat(spawns)));
  });

  it.each([[undefined], [[MODERN]]])(
    'connects to a server of the revisions %j that is slow to start',
    async (revisions) => {
      const client = await connectTo(script('keel', JSON.stringify({ revisions })), { limits: { probeTimeout: 1 } });
      expect(await say(client, 'echo', { text: 'up' })).toBe('up');
    },
  );

  it('carries on past a banner and a flood of stderr, and keeps their tails', async () => {
    const noise: string[] = [];
    const client = await connectTo(script('old', 'noisy'), { onNoise: (line) => noise.push(line) });
    expect(await say(client, 'any')).toBe('old');
    expect(noise).toHaveLength(4);
    const { message } = await failure(say(client, 'crash'));
    expect(message).toMatch(/last words.*Listening on stdio/s);
    expect(message).not.toContain('\x1b');
    expect(message.length).toBeLessThan(10_000);
  });
});

describe('a wrapper whose own child ignores EOF and SIGTERM', () => {
  /** A process that is dead but not yet reaped still has its id, so life is told from a socket that it holds. */
  async function lifeline() {
    const life = { state: 'unborn', env: { LIFELINE: '' } };
    life.env.LIFELINE = await listenLocally((socket) => {
      life.state = 'alive';
      socket.resume().on('close', () => Object.assign(life, { state: 'dead' }));
    });
    return life;
  }

  it('ends with the client', async () => {
    const life = await lifeline();
    const client = await connectTo({ ...script('wrapper'), env: life.env }, { limits: { shutdownGrace: 50 } });
    await until(() => expect(life.state).toBe('alive'));
    await client.close();
    await until(() => expect(life.state).toBe('dead'));
  });

  it('ends with the host, whether that exits or is killed', async () => {
    const endings = [(host: any) => host.stdin.end(), (host: any) => host.kill('SIGKILL')];
    const each = endings.map(async (end) => {
      const life = await lifeline();
      const { child, output } = launch(script('host'), life.env);
      await until(() => expect([output.stdout, life.state]).toEqual(['connected\n', 'alive']));
      end(child);
      await until(() => expect(life.state).toBe('dead'));
    });
    await Promise.all(each);
  });
});
