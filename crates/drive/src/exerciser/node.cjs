// Answers requests to look at, import and call a package. It runs in the package's own process.
(() => {
  const { readdirSync, readFileSync, statSync, writeSync } = require("node:fs");
  const { isBuiltin } = require("node:module");
  const { Readable } = require("node:stream");
  const { isGeneratorFunction, isGeneratorObject } = require("node:util/types");
  // The package may replace any of these.
  const { parse, stringify } = JSON;
  const exit = process.exit.bind(process);
  const MOST_LISTED = 2000;
  const MOST_ENTRIES = 20_000;
  const MOST_TEXT = 32 << 20;
  const MOST_YIELDS = 3;
  // Follows a module's name, for what `import` gives where `require` works too.
  const AS_IMPORTED = " (import)";
  const owners = new Map();
  const instances = new Map();
  let isOwnCode;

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
  const parentOf = Object.getPrototypeOf;
  const hasMethods = (prototype) => isObject(prototype) && [prototype, parentOf(prototype)].some((it) => it !== Object.prototype && methodsOf(it).length > 0);
  // A minifier renames a constructor, and leaves the name under which it is exported.
  const isClass = (code, path) =>
    /^class\b/.test(source(code)) ||
    (!isGeneratorFunction(code) && [code.name, path.at(-1)].some((name) => /^[A-Z]/.test(name)) && hasMethods(code.prototype));
  const targets = (value) => (isObject(value) ? Object.values(value).flatMap(targets) : typeof value === "string" ? [value] : []);
  const leadsToCode = (value) => targets(value).some((file) => !/\.(d\.[cm]?ts|json|css)$/.test(file));

  // The package's own scripts, nearest first, each as "./path".
  function scriptsIn(top) {
    const [folders, scripts] = [["."], []];
    let left = MOST_ENTRIES;
    for (const folder of folders) {
      for (const entry of attempt(() => readdirSync(`${top}/${folder}`, { withFileTypes: true })) ?? []) {
        if (left-- === 0) return scripts;
        if (entry.isDirectory() && entry.name !== "node_modules") folders.push(`${folder}/${entry.name}`);
        if (entry.isFile() && /\.[cm]?js$/.test(entry.name)) scripts.push(`${folder}/${entry.name}`);
      }
    }
    return scripts;
  }

  // The subpaths that the `*` patterns of `exports` stand for.
  function expand(exports, scripts) {
    const starIn = (form, text) => {
      const [start, end] = form.split("*");
      return text.startsWith(start) && text.endsWith(end) ? text.slice(start.length, text.length - end.length) : "";
    };
    const keys = Object.keys(exports).filter((key) => key.includes("*"));
    const isShut = (path) => exports[path] === null || keys.some((key) => exports[key] === null && starIn(key, path));
    const paths = keys.flatMap((key) => {
      const stars = targets(exports[key]).flatMap((form) => (form.includes("*") ? scripts.map((file) => starIn(form, file)) : []));
      return stars.filter(Boolean).map((star) => key.split("*").join(star));
    });
    return [...new Set(paths)].filter((path) => !isShut(path)).slice(0, MOST_LISTED);
  }

  // Tells the package's own functions from Node's and a dependency's, by their text.
  function ownership(top) {
    const verdicts = new Map();
    let texts;
    return (code) => {
      const text = attempt(() => source(code));
      if (!text || /\[native code\]\s*\}$/.test(text)) return false;
      let left = MOST_TEXT;
      texts ??= scriptsIn(top).map((file) => attempt(() => (left -= statSync(`${top}/${file}`).size) > 0 && readFileSync(`${top}/${file}`, "utf8")) || "");
      if (!verdicts.has(text)) verdicts.set(text, texts.some((file) => file.includes(text)));
      return verdicts.get(text);
    };
  }

  // Lists what a value inherits from the package's own classes.
  function inheritance() {
    const verdicts = new Map();
    const isOwn = (prototype) => isOwnCode(Object.hasOwn(prototype, "constructor") ? prototype.constructor : methodsOf(prototype)[0][1]);
    return (value) => {
      const [found, hidden] = [[], new Set(Object.getOwnPropertyNames(value))];
      for (let above = parentOf(value), depth = 0; above && depth < 20; above = parentOf(above), depth++) {
        if (!verdicts.has(above)) verdicts.set(above, methodsOf(above).length > 0 && isOwn(above));
        if (verdicts.get(above)) found.push(...methodsOf(above).filter(([name]) => !hidden.has(name)));
        Object.getOwnPropertyNames(above).forEach((name) => hidden.add(name));
      }
      return found;
    };
  }

  function parameters(code) {
    const text = source(code).replace(/\/\*[^]*?\*\//g, "");
    const list = (/^class\b/.test(text) ? /\bconstructor\s*\(([^)]*)/ : /^(?:async\s+)?(\w+)\s*=>|\(([^)]*)/).exec(text);
    const names = (list?.[1] ?? list?.[2] ?? "").replace(/\{[^]*\}/, "options").split(",");
    const wanted = names.map((name) => name.trim()).filter((name) => /^(\.\.\.)?[\w$]+$/.test(name));
    return wanted.slice(0, Math.max(code.length, 1)).map((name) => ({ name }));
  }

  // Functions, then methods, then inherited ones; and all that again for what only `import` gives.
  function exported() {
    const [seen, inheritedBy] = [new Set(), inheritance()];
    return [false, true].flatMap((isImported) => {
      const [functions, methods, inherited] = [[], [], []];
      const holders = [...owners].filter(([name]) => name.endsWith(AS_IMPORTED) === isImported).map(([name, value]) => [[name], value]);
      for (const [path, value] of holders) {
        if (!isObject(value) || seen.has(value)) continue;
        seen.add(value);
        attempt(() => {
          if (typeof value === "function") {
            functions.push({ path, code: value });
            const prototype = isClass(value, path) ? value.prototype : {};
            methodsOf(prototype).forEach(([method, code]) => methods.push({ path, method, code }));
            inheritedBy(prototype).forEach(([method, code]) => inherited.push({ path, method, code }));
          }
          if (path.length > (path[1] === "default" ? 3 : 2) || Array.isArray(value)) return;
          const names = [...Object.keys(value), ...[...methodsOf(value), ...inheritedBy(value)].map(([name]) => name)];
          for (const name of names.filter((name) => !name.startsWith("_"))) {
            holders.push([[...path, name], attempt(() => value[name])]);
          }
        });
      }
      return [...functions, ...methods, ...inherited];
    });
  }

  function listing(all) {
    const exports = all.slice(0, MOST_LISTED).map(({ code, ...place }) => ({ ...place, parameters: attempt(() => parameters(code)) }));
    return { exports, total: all.length };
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
      const parts = paths.filter((key) => !/^\.$|\*|\/$|\.(json|css)$/.test(key) && leadsToCode(exports[key])).map((key) => name + key.slice(1));
      if (paths.length > 0 && !leadsToCode(exports["."])) {
        const matched = expand(exports, scriptsIn(`${root}/node_modules/${name}`)).map((path) => name + path.slice(1));
        const [first, ...rest] = new Set([...parts, ...matched]);
        return { modules: first ? [first] : [], parts: rest };
      }
      const hasMain = exports ? leadsToCode(exports) : main || attempt(() => require.resolve(own));
      return { modules: hasMain ? [own] : [], parts };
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
        owners.set(isModule ? module : module + AS_IMPORTED, await import(module));
      } catch (error) {
        if (isModule) throw error;
        const isOnlyForRequire = module.endsWith("/") || /^ERR_(PACKAGE_PATH|UNKNOWN_FILE|IMPORT_A)/.test(error?.code);
        if (!isOnlyForRequire) return { import_error: `${module} failed: ${error}`.split("\n")[0] };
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

    exports({ root, name }) {
      isOwnCode ??= ownership(`${root}/node_modules/${name}`);
      return listing(exported());
    },

    // The methods of what the calls returned, and of the objects directly in that.
    results({ root, name }) {
      isOwnCode ??= ownership(`${root}/node_modules/${name}`);
      // A factory makes its functions anew each time, so they go by their name and text.
      const known = new Set(exported().map(({ path, method, code }) => (method ?? path.at(-1)) + source(code)));
      const [found, inheritedBy] = [[], inheritance()];
      const list = (path, via, value) => {
        if (!isObject(value) || Array.isArray(value) || ArrayBuffer.isView(value)) return;
        for (const [method, code] of [...methodsOf(value), ...inheritedBy(value)]) {
          const mark = [...via, method].join(".") + source(code);
          if (known.has(mark) || known.has(method + source(code)) || !isOwnCode(code)) continue;
          known.add(mark);
          found.push({ path, method: [...via, method].join("."), code });
        }
        for (const [key, { value: part }] of via.length > 0 ? [] : Object.entries(Object.getOwnPropertyDescriptors(value))) {
          if (!key.startsWith("_")) attempt(() => list(path, [key], part));
        }
      };
      instances.forEach(({ path, value }) => attempt(() => list(path, [], value)));
      return listing(found);
    },

    async call({ path, method, values }) {
      const [key, given] = [path.join("."), values.map(revive)];
      let [holder, target] = [undefined, method ? instances.get(key).value : owners.get(path[0])];
      const names = !method ? path.slice(1) : method in target ? [method] : method.split(".");
      for (const name of names) [holder, target] = [target, target[name]];
      if (!method && isClass(target, path)) return void instances.set(key, { path, value: new target(...given) });
      const value = await Reflect.apply(target, holder, given);
      if (!method) instances.set(key, { path, value });
      // A generator's body has yet to run.
      for (let left = isGeneratorObject(value) ? MOST_YIELDS : 0; left > 0 && !(await value.next()).done; left--);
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
