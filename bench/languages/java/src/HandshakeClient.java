import io.modelcontextprotocol.client.McpAsyncClient;
import io.modelcontextprotocol.client.McpClient;
import io.modelcontextprotocol.client.transport.HttpClientSseClientTransport;
import io.modelcontextprotocol.client.transport.HttpClientStreamableHttpTransport;
import io.modelcontextprotocol.client.transport.StdioClientTransport;
import io.modelcontextprotocol.spec.McpClientTransport;
import io.modelcontextprotocol.spec.McpSchema.*;
import java.util.List;
import java.util.Map;
import reactor.core.publisher.Mono;

class HandshakeClient extends Client<CallToolResult> {
  private final McpAsyncClient client;
  private final String revision;

  HandshakeClient(String wanted, List<String> target) {
    client = McpClient.async(transportTo(target, List.of(wanted)))
        .capabilities(ClientCapabilities.builder().elicitation().build())
        .elicitation(question -> Mono.just(new ElicitResult(ElicitResult.Action.ACCEPT, ANSWER)))
        .progressConsumer(report -> Mono.fromRunnable(() -> reports.add(report.progress())))
        .build();
    revision = client.initialize().block().protocolVersion();
  }

  private static McpClientTransport transportTo(List<String> target, List<String> revisions) {
    if (isUrl(target) && revisions.contains(Peer.OLD_SSE)) {
      return HttpClientSseClientTransport.builder(target.get(0)).sseEndpoint("/mcp").build();
    }
    if (isUrl(target)) {
      return HttpClientStreamableHttpTransport.builder(target.get(0)).supportedProtocolVersions(revisions).build();
    }
    return new StdioClientTransport(commandOf(target), Peer.JSON) {
      @Override
      public List<String> protocolVersions() {
        return revisions;
      }
    };
  }

  @Override
  String revision() {
    return revision;
  }

  @Override
  List<?> tools() {
    return client.listTools().block().tools();
  }

  @Override
  Mono<CallToolResult> call(String name, Map<String, Object> arguments, boolean wantsProgress) {
    Map<String, Object> meta = wantsProgress ? Map.of("progressToken", name) : null;
    return client.callTool(new CallToolRequest(PREFIX + name, arguments, meta));
  }

  @Override
  String textOf(CallToolResult result) {
    return ((TextContent) result.content().get(0)).text();
  }

  @Override
  public void close() {
    client.closeGracefully().block();
  }
}
