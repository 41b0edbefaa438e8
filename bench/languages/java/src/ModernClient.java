import io.modelcontextprotocol.modern.McpSchema.*;
import io.modelcontextprotocol.modern.client.McpAsyncClient;
import io.modelcontextprotocol.modern.client.McpClient;
import io.modelcontextprotocol.modern.client.transport.*;
import java.util.List;
import java.util.Map;
import reactor.core.publisher.Mono;

class ModernClient extends Client<CallToolResult> {
  private final McpClientTransport transport;
  private final McpAsyncClient client;

  ModernClient(List<String> target) {
    transport = isUrl(target)
        ? HttpClientMcpTransport.builder(target.get(0)).build()
        : StdioMcpClientTransport.builder(commandOf(target)).start();
    client = McpClient.async(transport)
        .clientInfo(Implementation.builder("java", "1.0.0").build())
        .formElicitation(question -> Mono.just(ElicitResult.accept(ANSWER)))
        .build();
  }

  @Override
  String revision() {
    var offered = client.discover().block().supportedVersions();
    return offered.contains(Peer.MODERN) ? Peer.MODERN : offered.toString();
  }

  @Override
  List<?> tools() {
    return client.listTools().list().block().tools();
  }

  @Override
  Mono<CallToolResult> call(String name, Map<String, Object> arguments, boolean wantsProgress) {
    var call = client.tool(PREFIX + name).arguments(arguments);
    if (wantsProgress) call = call.progress(report -> Mono.fromRunnable(() -> reports.add(report.progress())));
    return call.call();
  }

  @Override
  String textOf(CallToolResult result) {
    return ((TextContent) result.content().get(0)).text();
  }

  @Override
  public void close() {
    if (transport instanceof StdioMcpClientTransport child) child.close();
  }
}
