// Talks to its API in whichever way it is told to. $NAME in a value stands for that variable.
import { once } from "node:events";
import { connect as connectHttp2 } from "node:http2";
import { request } from "node:https";
import { request as requestPlainly } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { API, serve, tool } from "./tiny-mcp.mjs";

const fill = (value = "") => value.replace(/\$(\w+)/g, (_, name) => process.env[name]);
const login = () => ({ authorization: fill("Bearer $ACME_API_KEY") });

const ways = {
  async http({ url, body, basic, host, servername }) {
    const headers = { ...(basic ? {} : login()), ...(host && { host }) };
    const options = { method: body ? "POST" : "GET", headers, servername, auth: basic && fill(basic), agent: false };
    const sent = (url.startsWith("https") ? request : requestPlainly)(fill(url), options).end(fill(body));
    const [reply] = await once(sent, "response");
    return { status: reply.statusCode, echo: reply.headers["x-echo"], body: await text(reply) };
  },
  // The first event must arrive while the stream is still open.
  async events() {
    const reader = (await fetch(`${API}/events`, { headers: login() })).body.getReader();
    let body = "";
    while (!body.endsWith("\n\n")) body += Buffer.from((await reader.read()).value);
    await reader.cancel();
    return { body };
  },
  async http2() {
    const session = connectHttp2(API);
    const stream = session.request({ ":path": "/two", ...login() }).end();
    const [[trailers], body] = await Promise.all([once(stream, "trailers"), text(stream)]);
    session.close();
    return { body, echo: trailers["x-late-echo"] };
  },
  async bulk() {
    const body = new Blob([Buffer.alloc(3 << 20, "a")]).stream();
    const reply = await fetch(`${API}/bulk`, { method: "PUT", body, duplex: "half" });
    return { body: `${(await reply.text()).length}` };
  },
  async websocket() {
    const headers = { ...login(), connection: "Upgrade", upgrade: "websocket" };
    const [, socket, early] = await once(request(`${API}/socket`, { headers }).end(), "upgrade");
    socket.write(Buffer.concat([Buffer.from([0x81, 0x85, 0, 0, 0, 0]), Buffer.from("hello")]));
    const frame = early.length ? early : (await once(socket, "data"))[0];
    socket.destroy();
    return { body: frame.subarray(2).toString() };
  },
  async raw() {
    const socket = connect(5432, "db.acme.example");
    const [greeting] = await once(socket, "data");
    return { body: greeting + (await text(socket.end("ping"))) };
  },
};
tool("talk", (input) => ways[input.way ?? "http"](input), { inputSchema: { type: "object" } });
serve();
