// mcp-keel/agents: a client's tools in the shape that agent frameworks and model APIs take.
export { type AgentTool, type AgentToolOptions, agentTools, type ObjectSchema } from './agent-tools.ts';
export type { ToolOutput } from './tool-output.ts';
