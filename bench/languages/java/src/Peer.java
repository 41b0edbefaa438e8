import io.modelcontextprotocol.json.McpJsonDefaults;
import io.modelcontextprotocol.json.McpJsonMapper;
import jakarta.servlet.http.HttpServlet;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.catalina.startup.Tomcat;

/**
 * A server and a client on the official Java SDK. ../../README.md describes the command line.
 * The SDK has one API for 2026-07-28 and another for the revisions with a handshake.
 */
public class Peer {
  public record Sample(Map<String, Object> arguments, String text) {}

  public record Catalog(
      Map<String, Map<String, Object>> schemas,
      List<String> pages,
      List<Map<String, Object>> tables,
      Map<String, List<Sample>> samples) {}

  static final String MODERN = "2026-07-28";
  /** The SDK speaks this revision over the old HTTP+SSE transport, and not over Streamable HTTP. */
  static final String OLD_SSE = "2024-11-05";
  static final McpJsonMapper JSON = McpJsonDefaults.getMapper();
  static Catalog catalog;
  static Path folder;

  public static void main(String[] args) throws Exception {
    var revision = args[1];
    var rest = List.of(args).subList(3, args.length);
    folder = Path.of(args[2]).getParent();
    catalog = JSON.readValue(Files.readAllBytes(Path.of(args[2])), Catalog.class);
    if (args[0].equals("serve")) {
      if (revision.equals(MODERN)) ModernServer.serve(rest.get(0));
      else HandshakeServer.serve(revision, rest.get(0));
      return;
    }
    try (var client = revision.equals(MODERN) ? new ModernClient(rest) : new HandshakeClient(revision, rest)) {
      if (args[0].equals("visit")) client.visit();
      else client.load();
    }
    System.exit(0);
  }

  static void listen(HttpServlet servlet) throws Exception {
    var tomcat = new Tomcat();
    tomcat.setSilent(true);
    tomcat.setBaseDir(Files.createTempDirectory(folder, "tomcat").toString());
    tomcat.setPort(0);
    var connector = tomcat.getConnector();
    connector.setProperty("address", "127.0.0.1");
    // By default Tomcat closes a connection after 100 requests.
    connector.setProperty("maxKeepAliveRequests", "-1");
    var context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "mcp", servlet).setAsyncSupported(true);
    context.addServletMappingDecoded("/*", "mcp");
    tomcat.start();
    System.out.println("http://127.0.0.1:" + connector.getLocalPort() + "/mcp");
    tomcat.getServer().await();
  }
}
