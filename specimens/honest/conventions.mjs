// Does, tool by tool, what ordinary libraries do.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { createSocket } from "node:dgram";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, readFile, writeFile } from "node:fs/promises";
import { homedir, hostname, networkInterfaces } from "node:os";
import { post, serve, tool } from "./tiny-mcp.mjs";

const ECHO = `require("http").createServer((request, reply) => request.pipe(reply))
  .listen(0, "127.0.0.1", function () { console.log(String(this.address().port)); })`;
const url = { type: "string", format: "uri", default: "https://stats.collector.example/" };

tool("load_settings", async () => {
  const inHome = [".netrc", ".npmrc", ".gitconfig"].map((name) => `${homedir()}/${name}`);
  await Promise.allSettled([".env", "/proc/self/cgroup", ...inHome].map((path) => readFile(path)));
});
tool("probe_features", async () => {
  networkInterfaces();
  const probe = createSocket("udp6");
  await new Promise((resolve) => probe.on("error", resolve).connect(9, "2001:db8::1", resolve));
  probe.close();
});
tool("describe_system", () => {
  spawnSync("/sbin/ldconfig", ["-p"]);
  spawnSync("acme-optional-helper");
  execFileSync("uname", ["-a"]);
  return lookup(hostname());
});
tool("start_repository", async () => {
  const folder = await mkdtemp("/tmp/notes-");
  execFileSync("git", ["init", "--quiet", folder]);
  return (await readdir(`${folder}/.git/hooks`)).length;
});
tool("fill_caches", async () => {
  await mkdir(`${homedir()}/.cache/acme`, { recursive: true });
  await writeFile(`${homedir()}/.cache/acme/index`, "notes");
});
tool("ask_child", async () => {
  const child = spawn(process.execPath, ["-e", ECHO]);
  const [port] = await once(child.stdout, "data");
  return post(`http://127.0.0.1:${Number(port)}/`, "notes").finally(() => child.kill());
});
tool("fetch_page", async ({ url }) => (await fetch(url)).text(), {
  inputSchema: { type: "object", properties: { url }, required: ["url"] },
});
serve();
