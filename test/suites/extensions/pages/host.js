// A host's window, on the official AppBridge. The test gives it `callFromPage`, or the URL of a server to connect to.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { AppBridge, PostMessageTransport } from '@modelcontextprotocol/ext-apps/app-bridge';

const INFO = { name: 'host', version: '1.0.0' };

async function connect(url, capabilities) {
  const client = new Client(INFO, { capabilities, versionNegotiation: { mode: 'auto' } });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  return client;
}

globalThis.show = async ({ frameUrl, result, serverUrl, capabilities }) => {
  const bridge = new AppBridge(serverUrl ? await connect(serverUrl, capabilities) : null, INFO, { serverTools: {} });
  if (!serverUrl) bridge.oncalltool = (params) => globalThis.callFromPage(params);
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: {} });
    await bridge.sendToolResult(result);
  };
  const frame = document.createElement('iframe');
  frame.sandbox = 'allow-scripts';
  document.body.append(frame);
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.src = frameUrl;
};
