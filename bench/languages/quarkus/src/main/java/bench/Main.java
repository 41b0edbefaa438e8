package bench;

import io.quarkus.runtime.Quarkus;
import io.quarkus.runtime.QuarkusApplication;
import io.quarkus.runtime.annotations.QuarkusMain;
import io.quarkus.vertx.http.HttpServer;
import jakarta.inject.Inject;

/** Prints the server's URL once it listens, as the other peers do. */
@QuarkusMain
public class Main implements QuarkusApplication {
  @Inject HttpServer server;

  @Override
  public int run(String... args) {
    System.out.println("http://127.0.0.1:" + server.getPort() + "/mcp");
    Quarkus.waitForExit();
    return 0;
  }
}
