package bench;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.quarkiverse.mcp.server.Tool;
import io.quarkus.runtime.annotations.CommandLineArguments;
import io.smallrye.common.annotation.NonBlocking;
import jakarta.inject.Singleton;
import jakarta.validation.Valid;
import jakarta.validation.constraints.Min;
import jakarta.validation.constraints.NotEmpty;
import jakarta.validation.constraints.NotNull;
import jakarta.validation.constraints.PositiveOrZero;
import java.io.File;
import java.io.IOException;
import java.util.List;

/** The benchmark's tools on Quarkus MCP Server, over HTTP. They do not block, so they run on the event loop. */
@Singleton
public class Tools {
  public enum Country { DE, FR, US }

  public record Address(@NotNull String street, @NotNull String city, @NotNull Country country) {}

  public record Customer(@Min(1) int id, @NotEmpty String name, @NotNull @Valid Address address) {}

  public record Line(@NotNull String sku, @Min(1) int quantity, @PositiveOrZero double price, @NotNull List<String> tags) {}

  public record Receipt(int customer, int items, double total) {}

  public record Row(int id, String name, String city, double balance, boolean active) {}

  public record Table(List<Row> rows) {}

  public record Catalog(List<String> pages, List<Table> tables) {}

  private final Catalog catalog;

  Tools(ObjectMapper json, @CommandLineArguments String[] args) throws IOException {
    catalog = json.readValue(new File(args[2]), Catalog.class);
  }

  @Tool
  @NonBlocking
  public String echo(String text) {
    return text;
  }

  @Tool(structuredContent = true)
  @NonBlocking
  public Receipt order(@Valid Customer customer, @NotEmpty List<@Valid Line> lines) {
    int items = 0;
    double total = 0;
    for (var line : lines) {
      items += line.quantity();
      total += line.quantity() * line.price();
    }
    return new Receipt(customer.id(), items, total);
  }

  @Tool
  @NonBlocking
  public String page(@Min(0) int number) {
    return catalog.pages().get(number);
  }

  @Tool(structuredContent = true)
  @NonBlocking
  public Table table(@Min(0) int number) {
    return catalog.tables().get(number);
  }
}
