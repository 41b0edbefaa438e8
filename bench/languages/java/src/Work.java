import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** A tool that needs nothing from the SDK. Its handler returns text or, if it has an output schema, a value. */
record Work(String name, String input, String output, Function<Map<String, Object>, Object> handler) {
  static final Map<String, Object> NO_ARGUMENTS = Map.of("type", "object");
  static final String QUESTION = "Who is there?";

  static final List<Work> ALL = List.of(
      new Work("echo", "text", null, arguments -> arguments.get("text")),
      new Work("order", "order", "receipt", Work::price),
      new Work("page", "document", null, arguments -> Peer.catalog.pages().get((int) arguments.get("number"))),
      new Work("table", "document", "table", arguments -> Peer.catalog.tables().get((int) arguments.get("number"))));

  static Map<String, Object> schema(String name) {
    return name == null ? null : Peer.catalog.schemas().get(name);
  }

  static String toJson(Object value) {
    try {
      return Peer.JSON.writeValueAsString(value);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static Object price(Map<String, Object> order) {
    int items = 0;
    double total = 0;
    for (var each : (List<?>) order.get("lines")) {
      var line = (Map<?, ?>) each;
      int quantity = (int) line.get("quantity");
      items += quantity;
      total += quantity * ((Number) line.get("price")).doubleValue();
    }
    return Map.of("customer", ((Map<?, ?>) order.get("customer")).get("id"), "items", items, "total", total);
  }
}
