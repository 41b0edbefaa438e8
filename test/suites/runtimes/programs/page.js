import * as keel from 'mcp-keel';
import { connect, portTransport } from 'mcp-keel/web';
import { converse } from './conversation.js';
import { replayAll } from './replay-all.js';

const violations = [];
addEventListener('securitypolicyviolation', (event) => violations.push(event.violatedDirective));

// The browser's tools suspend the policy while they call into a page, so each task starts in a turn of its own.
const tasks = {
  violations: () => violations,
  evaluate: () => new Function('return 1')(),
  replay: () => replayAll(keel, { validator: keel.validator }),
  connect: (url) => converse((info, options) => connect({ url }, info, options)),
  worker() {
    const worker = new Worker('/page-worker.js', { type: 'module' });
    return converse((info, options) => {
      const { port1, port2 } = new MessageChannel();
      worker.postMessage('connect', [port2]);
      return new keel.Client(info, options).connect(portTransport(port1));
    });
  },
};

globalThis.perform = (name, argument) =>
  new Promise((resolve) => setTimeout(resolve)).then(() => tasks[name](argument));
