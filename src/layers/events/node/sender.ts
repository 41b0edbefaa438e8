import { type ClientRequest, Agent as HttpAgent, request as httpRequest } from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest } from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { timerDelay } from '../../../extend.ts';
import { checkOptions, isPublicAddress, type Resolver, systemResolver } from '../../auth/common/index.ts';
import { isWrittenPrivate } from '../webhooks/address.ts';
import type { WebhookAnswer, WebhookSender } from '../webhooks/options.ts';

/** How webhooks are sent on Node. */
export interface WebhookSenderOptions {
  /** Gives the IP addresses of a host name. The default is the system's resolver. */
  resolve?: Resolver;
  /** Certificates to trust in place of the system's, in PEM. */
  ca?: string | string[];
}

/** An answer matters only for the challenge that it echoes. */
const MAX_ANSWER_LENGTH = 4096;
const POOL = { keepAlive: true, maxSockets: 64, timeout: 4000 };

/**
 * Sends webhooks under the address rules. It checks the addresses of a host for each connection that it opens, and
 * connects to those very ones, so a name that changes its answer gains nothing. It follows no redirect, and uses no proxy.
 */
export function webhookSender(options: WebhookSenderOptions = {}): WebhookSender {
  checkOptions('webhookSender', options, { resolve: 'function', ca: 'any' });
  const { resolve = systemResolver, ca } = options;
  // A connection that was opened without the check must not serve a post that needs it, so the pools are apart.
  const guarded = new HttpsAgent({ ...POOL, ca, lookup: lookupWith(resolve, isPublicAddress) });
  const anywhere = { ...POOL, ca, lookup: lookupWith(resolve, () => true) };
  const [trustedHttp, trustedHttps] = [new HttpAgent(anywhere), new HttpsAgent(anywhere)];

  return async ({ url, headers, body, trusted, timeoutMs }) => {
    const isSecure = url.protocol === 'https:';
    if (!trusted && (!isSecure || isWrittenPrivate(url))) return { failure: 'connection_refused' };
    const agent = trusted ? (isSecure ? trustedHttps : trustedHttp) : guarded;
    const request = (isSecure ? httpsRequest : httpRequest)(url, { method: 'POST', headers, agent });
    return answerTo(request.end(body), isSecure, timeoutMs);
  };
}

function lookupWith(resolve: Resolver, isAllowed: (address: string) => boolean): LookupFunction {
  const addressesOf = async (hostname: string) => {
    const found = await resolve(hostname);
    if (found.length === 0 || !found.every((address) => isIP(address) && isAllowed(address))) {
      throw new Error('The host has no address, or one that is not allowed');
    }
    return found.map((address) => ({ address, family: isIP(address) }));
  };
  return (hostname, { all }, callback) =>
    void addressesOf(hostname).then(
      (found) => (all ? callback(null, found) : callback(null, found[0]?.address as string, found[0]?.family)),
      (error) => callback(error, ''),
    );
}

function answerTo(request: ClientRequest, isSecure: boolean, timeoutMs: number): Promise<WebhookAnswer> {
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    let isInHandshake = false;
    /** What stands if the exchange is cut short. */
    let answer: WebhookAnswer | undefined;
    const finish = (): void => {
      clearTimeout(timer);
      resolve(answer ?? { failure: isInHandshake ? 'tls_error' : 'connection_refused' });
    };
    // The time runs from when there is a socket, so a wait in our own pool is not held against the receiver.
    request.on('socket', (socket) => {
      timer = setTimeout(() => {
        answer ??= { failure: 'timeout' };
        request.destroy();
      }, timerDelay(timeoutMs));
      if (!isSecure || !socket.connecting) return;
      socket.once('connect', () => {
        isInHandshake = true;
      });
      socket.once('secureConnect', () => {
        isInHandshake = false;
      });
    });
    request.on('response', (response) => {
      const received = { status: response.statusCode as number, body: '' };
      answer = received;
      response.setEncoding('utf8').on('error', finish);
      response.on('data', (text: string) => {
        received.body += text;
        if (received.body.length > MAX_ANSWER_LENGTH) request.destroy();
      });
    });
    request.on('error', finish).on('close', finish);
  });
}
