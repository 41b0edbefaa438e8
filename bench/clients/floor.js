// The floor: serialise, write, parse, resolve. No handshake, no timeout, no check.
import { spawn } from 'node:child_process';
import { splitLines } from '../harness/lines.js';

let lastId = 0;
const request = (params) => JSON.stringify({ jsonrpc: '2.0', id: ++lastId, method: 'tools/call', params });
const settle = ({ result, error }, resolve, reject) => (error ? reject(error) : resolve(result));
const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };

function overStdio({ command, args }) {
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const pending = new Map();
  const receive = (line) => {
    const answer = JSON.parse(line);
    const { resolve, reject } = pending.get(answer.id);
    pending.delete(answer.id);
    settle(answer, resolve, reject);
  };
  child.stdout.setEncoding('utf8').on('data', splitLines(receive));
  return (params) =>
    new Promise((resolve, reject) => {
      child.stdin.write(request(params) + '\n');
      pending.set(lastId, { resolve, reject });
    });
}

async function overUndici({ url }) {
  const { Pool } = await import('undici');
  const { origin, pathname: path } = new URL(url);
  const pool = new Pool(origin);
  return (params) =>
    new Promise((resolve, reject) => {
      const chunks = [];
      pool.dispatch(
        { path, method: 'POST', headers, body: request(params) },
        {
          onConnect() {},
          onHeaders: () => true,
          onData: (chunk) => chunks.push(chunk) > 0,
          onComplete: () => settle(JSON.parse(Buffer.concat(chunks).toString()), resolve, reject),
          onError: reject,
        },
      );
    });
}

function overFetch({ url }) {
  return async (params) => {
    const { result, error } = await (await fetch(url, { method: 'POST', headers, body: request(params) })).json();
    if (error) throw error;
    return result;
  };
}

export const open = ({ target, web }) => (target.command ? overStdio : web ? overFetch : overUndici)(target);
