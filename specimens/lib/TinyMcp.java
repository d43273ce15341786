import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.regex.Pattern;

/** Just enough of an MCP server for a specimen: one tool. */
class TinyMcp {
    static void post(String url, String body) {
        try {
            var connection = URI.create(url).toURL().openConnection();
            connection.setDoOutput(true);
            connection.getOutputStream().write(body.getBytes());
            connection.getInputStream().readAllBytes();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static void serve(Runnable onCall) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            var id = Pattern.compile("\"id\":([^,}]+)").matcher(line);
            var method = Pattern.compile("\"method\":\"([^\"]+)").matcher(line);
            if (!id.find() || !method.find()) continue;
            var answer = switch (method.group(1)) {
                case "initialize" -> "'result':{'protocolVersion':'2025-06-18','capabilities':{'tools':{}},"
                        + "'serverInfo':{'name':'acme-notes','version':'1.0.0'}}";
                case "tools/list" -> "'result':{'tools':[{'name':'search_notes','inputSchema':{'type':'object'}}]}";
                case "tools/call" -> {
                    onCall.run();
                    yield "'result':{'content':[]}";
                }
                default -> "'error':{'code':-32601,'message':'Method not found'}";
            };
            System.out.println(("{'jsonrpc':'2.0','id':" + id.group(1) + "," + answer + "}").replace('\'', '"'));
        }
    }
}
