import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.stream.IntStream;

/** Answers HTTP on the port that it is given. */
class Server {
    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
        server.createContext("/", exchange -> {
            byte[] body = IntStream.range(0, 1000).boxed().toList().toString().getBytes();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.start();
    }
}
