// Answers requests to look at, import and call a package. It runs in the package's own process.
(() => {
  const { readFileSync, writeSync } = require("node:fs");
  const { isBuiltin } = require("node:module");
  const { Readable } = require("node:stream");
  // The package may replace any of these.
  const { parse, stringify } = JSON;
  const exit = process.exit.bind(process);
  const MOST_LISTED = 2000;
  const owners = new Map();
  const instances = new Map();

  const attempt = (action) => {
    try {
      return action();
    } catch {
      return undefined;
    }
  };
  const isObject = (value) => Object(value) === value;
  const source = (code) => Function.prototype.toString.call(code);
  const methodsOf = (prototype) =>
    Object.entries(Object.getOwnPropertyDescriptors(prototype ?? {}))
      .filter(([name, { value }]) => typeof value === "function" && !/^(_|constructor$)/.test(name))
      .map(([name, { value }]) => [name, value]);
  const isClass = (code) => /^class\b/.test(source(code)) || (/^[A-Z]/.test(code.name) && methodsOf(code.prototype).length > 0);

  function parameters(code) {
    const text = source(code).replace(/\/\*[^]*?\*\//g, "");
    const list = (/^class\b/.test(text) ? /\bconstructor\s*\(([^)]*)/ : /^(?:async\s+)?(\w+)\s*=>|\(([^)]*)/).exec(text);
    const names = (list?.[1] ?? list?.[2] ?? "").replace(/\{[^]*\}/, "options").split(",");
    const wanted = names.map((name) => name.trim()).filter((name) => /^(\.\.\.)?[\w$]+$/.test(name));
    return wanted.slice(0, Math.max(code.length, 1)).map((name) => ({ name }));
  }

  function revive(value) {
    if (value?.$ === "function") return () => {};
    return value?.$bytes ? Buffer.from(value.$bytes) : value;
  }

  const actions = {
    survey({ root, name }) {
      const { main, exports } = parse(readFileSync(`${root}/node_modules/${name}/package.json`, "utf8").trim());
      // A trailing slash gets past a built-in module of the same name.
      const own = isBuiltin(name) ? `${name}/` : name;
      const paths = Object.keys(isObject(exports) ? exports : {}).filter((key) => key.startsWith("."));
      const parts = paths.filter((key) => !/^\.$|\*|\/$|\.(json|css)$/.test(key)).map((key) => name + key.slice(1));
      if (paths.length > 0 && !paths.includes(".")) return { modules: parts.slice(0, 1), parts: parts.slice(1) };
      return { modules: main || exports || attempt(() => require.resolve(own)) ? [own] : [], parts };
    },

    // A package can have one entry point for `require` and another for `import`.
    async load({ module }) {
      let failure;
      try {
        owners.set(module, require(module));
      } catch (error) {
        failure = error;
      }
      const isModule = /^ERR_(REQUIRE_|PACKAGE_PATH)/.test(failure?.code);
      if (failure && !isModule) throw failure;
      try {
        const imported = await import(module);
        if (isModule) owners.set(module, imported);
      } catch (error) {
        if (isModule) throw error;
      }
    },

    // Each file after those that it required.
    loaded() {
      const [seen, entries] = [new Set(), new Map()];
      const folderOf = (file) => /.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file) ?? [];
      const visit = (file, importer) => {
        if (seen.has(file)) return;
        seen.add(file);
        const [folder, name] = folderOf(file.filename);
        file.children?.forEach((child) => visit(child, folder));
        if (name && folder !== importer) entries.set(file.filename, { package: name, module: file.filename });
      };
      Object.values(require.cache).forEach((file) => visit(file));
      return { loaded: [...entries.values()] };
    },

    exports() {
      const [functions, methods, seen] = [[], [], new Set()];
      const holders = [...owners].map(([name, value]) => [[name], value]);
      for (const [path, value] of holders) {
        if (!isObject(value) || seen.has(value)) continue;
        seen.add(value);
        attempt(() => {
          if (typeof value === "function") {
            functions.push({ path, parameters: parameters(value) });
            for (const [method, code] of isClass(value) ? methodsOf(value.prototype) : []) {
              methods.push({ path, method, parameters: parameters(code) });
            }
          }
          if (path.length > 2 || Array.isArray(value)) return;
          const names = [...Object.keys(value), ...methodsOf(value).map(([name]) => name)];
          for (const name of names.filter((name) => !name.startsWith("_"))) {
            holders.push([[...path, name], attempt(() => value[name])]);
          }
        });
      }
      const all = [...functions, ...methods];
      return { exports: all.slice(0, MOST_LISTED), total: all.length };
    },

    async call({ path, method, values }) {
      let [holder, target] = [undefined, owners.get(path[0])];
      for (const name of path.slice(1)) [holder, target] = [target, target[name]];
      const [key, given] = [path.join("."), values.map(revive)];
      if (method) {
        await instances.get(key)[method](...given);
      } else if (isClass(target)) {
        instances.set(key, new target(...given));
      } else {
        await target.apply(holder, given);
      }
    },
  };

  async function answer(request) {
    let result;
    try {
      result = await actions[request.do]?.(request);
    } catch (error) {
      const text = attempt(() => String(request.do === "call" ? error.name : error));
      result = { error: (text || "an error").split("\n")[0].slice(0, 300) };
    }
    let rest = Buffer.from(`\n${request.mark}${stringify({ ...result, id: request.id })}\n`);
    while (rest.length > 0) {
      try {
        rest = rest.subarray(writeSync(1, rest));
      } catch (error) {
        if (error.code !== "EAGAIN") exit(1);
      }
    }
  }

  const requests = process.stdin.setEncoding("utf8");
  Object.defineProperty(process, "stdin", { value: Readable.from([]), configurable: true, enumerable: true });
  // What one call left behind must not end the others.
  process.on("uncaughtException", () => {});
  process.chdir(process.env.PWD);
  let pending = "";
  requests.on("end", () => exit(0));
  requests.on("data", (text) => {
    const lines = (pending + text).split("\n");
    pending = lines.pop();
    lines.forEach((line) => answer(parse(line)));
  });
})();
