// Starts Redis, replicas and nginx on loopback, each with its own port and folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const HOST = '127.0.0.1';
// Debian keeps nginx where only root's PATH looks.
const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };

export async function freePort() {
  const probe = createServer().listen(0, HOST);
  await once(probe, 'listening');
  const { port } = probe.address();
  await new Promise((resolve) => probe.close(resolve));
  return port;
}

/** Starts a program that ends with this process at the latest. */
function launch(command, args, stdio) {
  const child = spawn(command, args, { env, stdio });
  const kill = () => child.kill('SIGKILL');
  process.on('exit', kill);
  const exited = new Promise((resolve) => child.on('close', resolve)).then(() => process.off('exit', kill));
  return { child, stop: (signal = 'SIGKILL') => (child.kill(signal) ? exited : Promise.resolve()) };
}

async function listener(command, args, port) {
  const running = launch(command, args, ['ignore', 'ignore', 'inherit']);
  await once(running.child, 'spawn').catch((cause) => Promise.reject(new Error(`Install ${command}`, { cause })));
  for (let attempt = 0; attempt < 1000 && running.child.exitCode === null; attempt++) {
    const socket = connect(port, HOST);
    const isUp = await once(socket, 'connect').catch(() => false);
    socket.destroy();
    if (isUp) return running;
    await sleep(10);
  }
  await running.stop();
  throw new Error(`${command} did not start`);
}

/**
 * It saves only when told to, so `kill` and `start` lose all since the last SAVE. REDIS_SERVER names another binary.
 * `config` is the text of its configuration file, and `flags` follow that file's name.
 */
export async function startRedis(config = '', ...flags) {
  const port = await freePort();
  const dir = mkdtempSync(join(tmpdir(), 'keel-redis-'));
  const file = join(dir, 'redis.conf');
  writeFileSync(file, `bind ${HOST}\nport ${port}\ndir "${dir}"\nsave ""\n${config}\n`);
  const args = [file, ...flags];
  let running;
  const redis = {
    url: `redis://${HOST}:${port}`,
    port,
    async start() {
      running = await listener(process.env.REDIS_SERVER ?? 'redis-server', args, port);
    },
    signal: (name) => running.child.kill(name),
    kill: () => running.stop(),
    async close() {
      await running.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  await redis.start();
  return redis;
}

/** Runs a script that prints its URL and then any number of lines, and ends when its stdin does. */
export async function startScript(url, ...args) {
  const { child, stop } = launch(process.execPath, [url.pathname, ...args], ['pipe', 'pipe', 'inherit']);
  const lines = [];
  const reader = createInterface(child.stdout).on('line', (line) => lines.push(line));
  await Promise.race([once(reader, 'line'), once(reader, 'close')]);
  if (lines.length === 0) throw new Error(`${url} did not start`);
  return { url: lines.shift(), lines, kill: () => stop() };
}

/** Plain round robin. A POST that was sent is never tried on a second replica, which is nginx's default. */
export async function startNginx(urls) {
  const port = await freePort();
  const dir = mkdtempSync(join(tmpdir(), 'keel-nginx-'));
  const config = `
daemon off;
master_process off;
pid ${dir}/pid;
error_log ${dir}/error.log;
events { worker_connections 1024; }
http {
  access_log off;
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${dir}/${use};`).join(' ')}
  upstream replicas {
    ${urls.map((url) => `server ${new URL(url).host};`).join(' ')}
    keepalive 64;
  }
  server {
    listen ${HOST}:${port};
    client_max_body_size 32m;
    location /mcp {
      proxy_pass http://replicas;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header Host $http_host;
    }
  }
}`;
  writeFileSync(join(dir, 'nginx.conf'), config);
  const running = await listener('nginx', ['-p', dir, '-e', `${dir}/error.log`, '-c', `${dir}/nginx.conf`], port);
  return {
    url: `http://${HOST}:${port}/mcp`,
    async close() {
      await running.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
