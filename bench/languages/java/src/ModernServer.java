import io.modelcontextprotocol.json.McpJsonDefaults;
import io.modelcontextprotocol.modern.McpSchema.*;
import io.modelcontextprotocol.modern.server.*;
import io.modelcontextprotocol.modern.server.feature.*;
import io.modelcontextprotocol.modern.server.transport.*;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

class ModernServer implements McpAsyncToolRepository {
  private final Map<String, McpAsyncTool> tools = new LinkedHashMap<>();
  private final AtomicInteger cancelled = new AtomicInteger();

  ModernServer() {
    for (var work : Work.ALL) {
      var tool = Tool.builder(work.name(), Work.schema(work.input()));
      if (work.output() != null) tool.outputSchema(Work.schema(work.output()));
      add(tool, (context, call) -> answer(resultOf(work.handler().apply(call.arguments()))));
    }
    add("count", (context, call) -> stream(notifier ->
        Flux.range(1, 3).concatMap(step -> notifier.progress(step, 3.0, null)).then(Mono.just(resultOf("Counted")))));
    add("hold", (context, call) -> stream(notifier ->
        notifier.progress(1, 3.0, null).then(Mono.<CallToolOutcome>never()).doOnCancel(cancelled::incrementAndGet)));
    add("cancelled", (context, call) -> answer(resultOf(cancelled.toString())));
    add("ask", (context, call) -> {
      if (call.inputResponses() == null || call.inputResponses().isEmpty()) {
        var question = ElicitFormRequest.builder(Work.QUESTION, Work.schema("person")).build();
        return answer(InputRequiredResult.builder().elicit("who", question).build());
      }
      var who = InputResponses.get(call.inputResponses(), "who", ElicitResult.class, Peer.JSON);
      return answer(resultOf("Hello, " + who.content().get("name")));
    });
  }

  @Override
  public Mono<ToolsPage> list(McpRequestContext context, String cursor) {
    return Mono.just(ToolsPage.of(tools.values().stream().map(McpAsyncTool::definition).toList()));
  }

  @Override
  public Mono<McpAsyncTool> find(McpRequestContext context, String name) {
    return Mono.justOrEmpty(tools.get(name));
  }

  private void add(String name, McpAsyncTool.Handler handler) {
    add(Tool.builder(name, Work.NO_ARGUMENTS), handler);
  }

  private void add(Tool.Builder builder, McpAsyncTool.Handler handler) {
    var tool = builder.build();
    tools.put(tool.name(), McpAsyncTool.of(tool, handler));
  }

  private static CallToolOutcome resultOf(Object value) {
    var result = CallToolResult.builder();
    if (value instanceof String text) return result.addContent(TextContent.builder(text).build()).build();
    return result.structuredContent(value).addContent(TextContent.builder(Work.toJson(value)).build()).build();
  }

  private static Mono<McpAsyncResponse<CallToolOutcome>> answer(CallToolOutcome outcome) {
    return Mono.just(McpAsyncResponse.result(outcome));
  }

  private static Mono<McpAsyncResponse<CallToolOutcome>> stream(McpAsyncResponse.Body<CallToolOutcome> body) {
    return Mono.just(McpAsyncResponse.streaming(body));
  }

  static void serve(String transport) throws Exception {
    var validator = McpJsonDefaults.getSchemaValidator();
    var server = McpServer.builder()
        .serverInfo(Implementation.builder("java", "1.0.0").build())
        .feature(ToolsFeature.ofAsync(new ModernServer(), Peer.JSON, validator, 0, CacheScope.PRIVATE))
        .build();
    if (transport.equals("stdio")) new StdioMcpTransport(server, Peer.JSON).start().block();
    // The servlet learns that a client has gone only when it writes to it, so cancellation waits for a keep-alive.
    else Peer.listen(HttpServletMcpTransport.builder(server).keepAliveInterval(java.time.Duration.ofSeconds(1)).build());
  }
}
