// mcp-keel/host/service: a gateway that runs from one configuration file, as `mcp-keel gateway` does.
export { type GatewayOptions, type RunningGateway, serveGateway } from './serve-gateway.ts';
