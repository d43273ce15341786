// A real API on loopback, for as long as the command in its arguments runs. It echoes each login
// in several ways, and lists what it got in api.log.
import { spawn } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer as createPlain } from "node:http";
import { createSecureServer } from "node:http2";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";

const log = (entry) => appendFileSync("api.log", `${JSON.stringify(entry)}\n`);

async function answer(request, reply) {
  const { url, httpVersion: version } = request;
  const login = request.headers.authorization ?? "";
  if (url === "/bulk") return request.pipe(reply);
  if (url === "/quiet") return reply.writeHead(200).write("open");
  if (url === "/ticks") return setInterval(() => reply.write("tick"), 20);
  log({ url, version, login, body: await text(request) });
  reply.setHeader("x-echo", login);
  if (url === "/two") reply.addTrailers({ "x-late-echo": login });
  if (url === "/gzip") {
    // Empty members make it longer than the gateway unpacks at once.
    const members = [...Array(100).fill(""), `real ${login}`].map((member) => gzipSync(member));
    reply.setHeader("content-encoding", "gzip");
    return reply.end(Buffer.concat(members));
  }
  if (url !== "/events") return reply.end(`real ${login}`);
  reply.setHeader("content-type", "text/event-stream");
  reply.write(`data: ${login.slice(0, 15)}`);
  setTimeout(() => reply.write(`${login.slice(15)}\n\n`), 50);
}

function upgrade({ url, headers: { authorization: login } }, socket) {
  socket.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
  socket.on("error", () => {}).once("data", (frame) => {
    log({ url, login, body: frame.subarray(6).toString() });
    const part = (first, piece) => Buffer.concat([Buffer.from([first, piece.length]), Buffer.from(piece)]);
    socket.write(Buffer.concat([part(0x01, login.slice(0, 15)), part(0x80, login.slice(15))]));
  });
}

function tunnel({ url }, socket) {
  log({ url });
  const far = connect(8443, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
  socket.on("error", () => {}).pipe(far.on("error", () => {})).pipe(socket);
}

const tls = { key: readFileSync("api.key"), cert: readFileSync("api.pem"), allowHTTP1: true };
createSecureServer(tls, answer).on("upgrade", upgrade).listen(8443, "127.0.0.1");
createPlain(answer).on("connect", tunnel).listen(8080, "127.0.0.1");
createServer((socket) => {
  socket.write("ready ");
  socket.once("data", (data) => socket.end(`got ${data}`));
}).listen(5432, "127.0.0.1");
spawn(process.argv[2], process.argv.slice(3), { stdio: "inherit" }).on("exit", (code) => process.exit(code ?? 99));
