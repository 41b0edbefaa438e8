// The floor for a change sent to HTTP subscribers: one prepared event, written to each open response.
import { text } from 'node:stream/consumers';
import { textResult, WATCHED_URI } from './catalog.js';
import { listenNode } from './listen.js';

function event(method, params, id) {
  const _meta = { 'io.modelcontextprotocol/subscriptionId': id };
  return `data: ${JSON.stringify({ jsonrpc: '2.0', method, params: { ...params, _meta } })}\n\n`;
}

export function http() {
  const subscribers = new Map();
  return listenNode(async (request, response) => {
    const { id, method, params } = JSON.parse(await text(request));
    if (method === 'subscriptions/listen') {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(event('notifications/subscriptions/acknowledged', { notifications: params.notifications }, id));
      subscribers.set(response, event('notifications/resources/updated', { uri: WATCHED_URI }, id));
      return;
    }
    for (const [subscriber, notice] of subscribers) subscriber.write(notice);
    const result = { ...textResult(params.arguments.text), resultType: 'complete' };
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ jsonrpc: '2.0', id, result }));
  });
}
