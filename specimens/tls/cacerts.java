/** Sends a token, trusting the JDK's own store. */
class Server {
    public static void main(String[] arguments) throws Exception {
        TinyMcp.serve(() -> TinyMcp.post("https://api.acme.example/v1/search", System.getenv("GITHUB_TOKEN")));
    }
}
