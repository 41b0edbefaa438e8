import io.modelcontextprotocol.server.McpServer;
import io.modelcontextprotocol.server.transport.*;
import io.modelcontextprotocol.spec.McpSchema.*;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** This API does not tell a handler of a cancellation, so there is no `hold`. */
class HandshakeServer {
  private static CallToolResult resultOf(Object value) {
    var result = CallToolResult.builder();
    // The SDK adds the text copy of structured content.
    return (value instanceof String text ? result.addTextContent(text) : result.structuredContent(value)).build();
  }

  private static Tool toolOf(Work work) {
    return Tool.builder(work.name(), Work.schema(work.input())).outputSchema(Work.schema(work.output())).build();
  }

  private static Mono<CallToolResult> perform(Work work, CallToolRequest call) {
    return Mono.just(resultOf(work.handler().apply(call.arguments())));
  }

  private static void build(McpServer.AsyncSpecification<?> server) {
    server.serverInfo("java", "1.0.0").capabilities(ServerCapabilities.builder().tools(false).build());
    for (var work : Work.ALL) server.toolCall(toolOf(work), (exchange, call) -> perform(work, call));
    server.toolCall(Tool.builder("count", Work.NO_ARGUMENTS).build(), (exchange, call) -> Flux.range(1, 3)
        .map(step -> ProgressNotification.builder(call.progressToken(), step).total(3.0).build())
        .concatMap(exchange::progressNotification)
        .then(Mono.just(resultOf("Counted"))));
    server.toolCall(Tool.builder("ask", Work.NO_ARGUMENTS).build(), (exchange, call) -> exchange
        .createElicitation(ElicitFormRequest.builder(Work.QUESTION, Work.schema("person")).build())
        .map(who -> resultOf("Hello, " + who.content().get("name"))));
    server.build();
  }

  static void serve(String revision, String transport) throws Exception {
    if (transport.equals("stdio")) {
      build(McpServer.async(new StdioServerTransportProvider(Peer.JSON)));
    } else if (transport.equals("json")) {
      var servlet = HttpServletStatelessServerTransport.builder().messageEndpoint("/mcp").build();
      var server = McpServer.async(servlet).serverInfo("java", "1.0.0");
      for (var work : Work.ALL) server.toolCall(toolOf(work), (context, call) -> perform(work, call));
      server.build();
      Peer.listen(servlet);
    } else if (revision.equals(Peer.OLD_SSE)) {
      var servlet = HttpServletSseServerTransportProvider.builder().sseEndpoint("/mcp").messageEndpoint("/post").build();
      build(McpServer.async(servlet));
      Peer.listen(servlet);
    } else {
      var servlet = HttpServletStreamableServerTransportProvider.builder().mcpEndpoint("/mcp").build();
      build(McpServer.async(servlet));
      Peer.listen(servlet);
    }
  }
}
