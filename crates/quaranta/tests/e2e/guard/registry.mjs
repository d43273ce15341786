// Serves registry/NAME/VERSION/package to npm, for as long as the command in its arguments runs.
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";

const address = "http://127.0.0.1:4873";
const pages = new Map();
for (const name of readdirSync("registry")) {
  const versions = {};
  for (const version of readdirSync(`registry/${name}`).sort()) {
    const [cwd, path] = [`registry/${name}/${version}`, `/${name}/-/${name}-${version}.tgz`];
    pages.set(path, execFileSync("tar", ["-cz", "--sort=name", "package"], { cwd }));
    const integrity = `sha512-${createHash("sha512").update(pages.get(path)).digest("base64")}`;
    const manifest = JSON.parse(readFileSync(`${cwd}/package/package.json`));
    versions[version] = { ...manifest, dist: { tarball: address + path, integrity } };
  }
  pages.set(`/${name}`, JSON.stringify({ name, versions, "dist-tags": { latest: Object.keys(versions).at(-1) } }));
}

const answer = ({ url }, reply) => reply.writeHead(pages.has(url) ? 200 : 404).end(pages.get(url));
createServer(answer).listen(4873, "127.0.0.1", () => {
  const options = { stdio: "inherit", env: { ...process.env, npm_config_registry: address } };
  spawn(process.argv[2], process.argv.slice(3), options).on("exit", (code) => process.exit(code ?? 99));
});
