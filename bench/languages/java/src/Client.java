import io.modelcontextprotocol.client.transport.ServerParameters;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** What the clients of both APIs do. */
abstract class Client<Result> implements AutoCloseable {
  static final Map<String, Object> ANSWER = Map.of("name", "visitor");
  static final String PREFIX = System.getenv().getOrDefault("TOOL_PREFIX", "");
  final BlockingQueue<Double> reports = new LinkedBlockingQueue<>();

  abstract String revision();

  abstract List<?> tools();

  abstract Mono<Result> call(String name, Map<String, Object> arguments, boolean wantsProgress);

  abstract String textOf(Result result);

  static boolean isUrl(List<String> target) {
    return target.get(0).startsWith("http://");
  }

  static ServerParameters commandOf(List<String> target) {
    return ServerParameters.builder(target.get(0)).args(target.subList(1, target.size())).build();
  }

  void visit() throws InterruptedException {
    var seen = new HashMap<String, Object>(Map.of("revision", revision(), "tools", tools()));
    Peer.catalog.samples().forEach((name, samples) -> seen.put(name, call(name, samples.get(0).arguments(), false).block()));
    seen.put("count", call("count", Map.of(), true).block());
    seen.put("progress", List.of(reports.take(), reports.take(), reports.take()));
    if (revision().compareTo("2025-06-18") >= 0) seen.put("ask", call("ask", Map.of(), false).block());
    // The API for the other revisions cannot cancel.
    if (revision().equals(Peer.MODERN)) {
      var held = call("hold", Map.of(), true).subscribe();
      reports.take();
      held.dispose();
      seen.put("cancelled", call("cancelled", Map.of(), false).block());
    }
    System.out.println(Work.toJson(seen));
  }

  void load() {
    for (var input = new Scanner(System.in); input.hasNext(); ) {
      var name = input.next();
      int lanes = input.nextInt();
      long deadline = System.nanoTime() + input.nextLong() * 1_000_000;
      var samples = Peer.catalog.samples().get(name);
      var calls = new AtomicInteger();
      var checkedCall = Mono.defer(() -> {
        var sample = samples.get(calls.incrementAndGet() % samples.size());
        return call(name, sample.arguments(), false).doOnNext(result -> {
          if (!textOf(result).equals(sample.text())) throw new IllegalStateException("Wrong answer");
        });
      });
      Flux.range(0, lanes).flatMap(lane -> checkedCall.repeat(() -> System.nanoTime() < deadline), lanes).blockLast();
      System.out.println(calls);
    }
  }
}
