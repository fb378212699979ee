// Takes haltpoint's variables out of `process.env`, and gives them back to the children that need them.
"use strict";
const { ChildProcess } = require("node:child_process");
const { closeSync, openSync, readSync, statSync } = require("node:fs");
const { basename, delimiter, resolve } = require("node:path");
const threads = require("node:worker_threads");

/** Set if only Node is watched. A child that is no Node then gets its environment as the program gave it. */
const ONLY_NODE = "_HALTPOINT_ONLY_NODE";
const RUNS_NODE = /(^|[\s"'\\/;&|(])(node|nodejs|npm|npx|pnpm|yarn|tsx|ts-node)(\.exe|\.cmd)?($|[\s"';&|)])/;
const SHELL = /^((ba|da|z)?sh|env|cmd(\.exe)?)$/;

/** Returns a function that puts the variables back into an environment. */
function takeOut(env) {
  const parts = env._HALTPOINT_HOOKS.split("\x1f");
  const [leading, whole] = [[], {}];
  const set = (name, value) => (value ? (env[name] = value) : delete env[name]);
  // js-debug's loader rewrites its own variable, and so that is kept whole.
  for (const name of Object.keys(env).filter((each) =>
    /^(_HALTPOINT_|VSCODE_INSPECTOR_OPTIONS$)/.test(each),
  )) {
    whole[name] = env[name];
    delete env[name];
  }
  for (let at = parts.length - 5; at >= 0; at -= 4) {
    const [name, separator, text] = parts.slice(at + 1, at + 4);
    if (name in whole) continue;
    leading.unshift([name, separator, text]);
    const found = [text + separator, separator + text, text].find((each) => env[name]?.includes(each));
    if (found) set(name, env[name].replace(found, ""));
  }
  return (given) => {
    const hooked = { ...given, ...whole };
    for (const [name, separator, text] of leading) {
      if (!String(hooked[name]).includes(text))
        hooked[name] = [text, hooked[name]].filter(Boolean).join(separator);
    }
    return hooked;
  };
}

function firstLine(path) {
  try {
    const [file, start] = [openSync(path, "r"), Buffer.alloc(200)];
    readSync(file, start);
    closeSync(file);
    return start.toString("latin1").split("\n")[0];
  } catch {
    return undefined;
  }
}

/** Whether a child is Node, a script of Node's, or a shell's command line that names one of those. */
function runsNode({ file, args, cwd }, env) {
  const line = SHELL.test(basename(file)) ? args.slice(1).join(" ").replace(/^-c /, "") : undefined;
  if (file === process.execPath || line?.includes(process.execPath) || RUNS_NODE.test(line ?? basename(file)))
    return true;
  const name = line?.split(" ")[0] ?? file;
  const folders = /[\\/]/.test(name) ? [""] : (env.PATH ?? "").split(delimiter);
  const paths = folders.map((folder) => resolve(cwd ?? "", folder, name));
  return /^#!.*\bnode\b/.test(paths.filter(isFile).map(firstLine)[0] ?? "");
}

function isFile(path) {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Every synchronous start ends here, also from functions that were imported by name. */
function synchronousSpawner() {
  const was = Object.getOwnPropertyDescriptor(process, "noDeprecation");
  try {
    if (!was) process.noDeprecation = true;
    return process.binding("spawn_sync");
  } catch {
    return undefined; // Node's permission model forbids it.
  } finally {
    if (!was) delete process.noDeprecation;
  }
}

/** `onUnseen` gets a clause about each child that is left alone. */
function hide(onUnseen) {
  const spawner = process.env._HALTPOINT_HOOKS && synchronousSpawner();
  if (!spawner) return;
  const isOnlyNode = ONLY_NODE in process.env;
  const putBack = takeOut(process.env);
  const amend = (options) => {
    if (typeof options?.file !== "string" || !Array.isArray(options.envPairs)) return;
    const env = Object.fromEntries(options.envPairs.map((pair) => pair.split(/(?<=.)=(.*)/s, 2)));
    if (isOnlyNode && !runsNode(options, env))
      return onUnseen(`\`${options.args.join(" ").slice(0, 80)}\` was started, and not entered`);
    options.envPairs = Object.entries(putBack(env)).map((pair) => pair.join("="));
  };
  for (const owner of [ChildProcess.prototype, spawner]) {
    const apply = (spawn, self, given) => (amend(given[0]), Reflect.apply(spawn, self, given));
    owner.spawn = new Proxy(owner.spawn, { apply });
  }
  // A worker that is given its own variables or flags reads NODE_OPTIONS anew.
  threads.Worker = new Proxy(threads.Worker, {
    construct(Worker, [file, options = {}, ...rest], kind) {
      const env = options?.env ?? process.env;
      const amended = options && typeof env === "object" && (options.env || options.execArgv);
      if (amended) return Reflect.construct(Worker, [file, { ...options, env: putBack(env) }, ...rest], kind);
      // Otherwise it inherits this thread's flags, and copies or shares `process.env` at once.
      Object.assign(process.env, putBack(process.env));
      try {
        return Reflect.construct(Worker, [file, options, ...rest], kind);
      } finally {
        takeOut(process.env);
      }
    },
  });
}

/** Drops haltpoint's modules from the list that the program can read. */
function forgetModules(...others) {
  for (const path of Object.keys(require.cache)) {
    if ([__dirname, ...others].some((each) => path.startsWith(each))) delete require.cache[path];
  }
}

module.exports = { forgetModules, hide, synchronousSpawner };
