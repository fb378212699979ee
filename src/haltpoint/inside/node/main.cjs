// The collector for Node. `NODE_OPTIONS=--require` starts it in every process and worker thread.
"use strict";
const { isInternalThread, isMainThread } = require("node:worker_threads");
const channel = require("./channel.cjs");

// These only start other processes, or build. Watching them would cost time and show nothing.
const LAUNCHER =
  /[\\/](npm|npx|pnpm|pnpx|yarn|yarnpkg|corepack|tsc|eslint|prettier)(-cli|-[\d.]+)?(\.[cm]?js)?$/;

function start(config) {
  if (globalThis[Symbol.for("haltpoint")] || isInternalThread) return;
  const startsTestFiles =
    process.execArgv.includes("--test") && !/isolation[= ]none/.test(process.execArgv.join(" "));
  const isLauncher = (startsTestFiles || LAUNCHER.test(process.argv[1] ?? "")) && isMainThread;
  try {
    if (!process.features.inspector) return;
    channel.open(config, { is_launcher: isLauncher });
  } catch {
    return; // The run is over, or Node's permission model forbids it. The server names such a process.
  }
  if (!isLauncher) channel.guarded(watch)(config);
}

function watch(config) {
  const inspecting = require("./inspecting.cjs");
  const failures = require("./failures.cjs");
  const testing = require("./testing.cjs");
  const { Script } = require("./scripts.cjs");
  const trace = config.values
    ? require("./hits.cjs").install(config.values)
    : config.call && require("./calls.cjs").install(config.call);
  require("./hangs.cjs").install(config);
  failures.install();
  testing.install();
  // vitest leaves out its source maps unless a debugger seems to listen.
  const inspector = require("node:inspector");
  if (process.env.VITEST && !inspector.url()) inspector.url = () => "haltpoint";
  inspecting.on("Debugger.scriptParsed", (parsed) => {
    if (!parsed.url || parsed.url.startsWith(config.folder)) return;
    const script = new Script(parsed);
    if (script.isUsers) failures.onUsersCode();
    else testing.onScript(script);
    trace?.(script);
  });
  // vitest's own process only compiles, and would be slowed for nothing.
  if (trace || !isMainThread || !/[\\/]vitest(\.mjs)?$/.test(process.argv[1] ?? "")) inspecting.start();
}

module.exports = { start };
