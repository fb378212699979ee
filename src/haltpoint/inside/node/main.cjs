// The collector for Node. `NODE_OPTIONS=--require` starts it in every process and worker thread.
"use strict";
const { isInternalThread, isMainThread } = require("node:worker_threads");
const channel = require("./channel.cjs");
const environment = require("./environment.cjs");

// These only start other processes, or build. Watching them would cost time and show nothing.
const LAUNCHER = /[\\/](npm|npx|pnpm|pnpx|yarn|yarnpkg|corepack|tsc)(-cli|-[\d.]+)?(\.[cm]?js)?$/;
// These load the user's plugins and settings, and so are watched for a trace.
const LINTER = /[\\/](eslint|prettier)(\.[cm]?js)?$/;

function start(config) {
  if (globalThis[Symbol.for("haltpoint")] || isInternalThread) return;
  const startsTestFiles =
    process.execArgv.includes("--test") && !/isolation[= ]none/.test(process.execArgv.join(" "));
  const program = process.argv[1] ?? "";
  const onlyLints = LINTER.test(program) && !(config.values ?? config.call ?? config.coverage);
  const isLauncher = (startsTestFiles || LAUNCHER.test(program) || onlyLints) && isMainThread;
  try {
    if (!process.features.inspector) return;
    channel.open(config, { is_launcher: isLauncher });
  } catch {
    return; // The run is over, or Node's permission model forbids it. The server names such a process.
  }
  if (isLauncher) return;
  channel.guarded(watch)(config);
  channel.guarded(environment.hide)((text) => channel.send({ unseen: { kind: "process", text } }));
  environment.forgetModules(config.folder);
}

function watch(config) {
  const inspecting = require("./inspecting.cjs");
  const coverage = require("./coverage.cjs");
  const failures = require("./failures.cjs");
  const testing = require("./testing.cjs");
  const { Script } = require("./scripts.cjs");
  const trace = config.values
    ? require("./hits.cjs").install(config.values)
    : config.call && require("./calls.cjs").install(config.call);
  const findCopies = trace && require("./copies.cjs").install((config.values ?? config.call).places);
  require("./hangs.cjs").install(config, failures.readAwaits);
  failures.install(!trace && !config.coverage);
  testing.install();
  // vitest leaves out its source maps unless a debugger seems to listen.
  const inspector = require("node:inspector");
  if (process.env.VITEST && !inspector.url()) inspector.url = () => "haltpoint";
  inspecting.on("Debugger.scriptParsed", (parsed) => {
    const isOurs = [config.folder, __dirname].some((folder) => parsed.url.includes(folder));
    if (parsed.url ? parsed.url.includes(config.folder) : !trace || inspecting.isPosting()) return;
    const script = new Script(parsed);
    if (!isOurs) findCopies?.(script);
    if (script.isUsers) failures.onUsersCode();
    testing.onScript(script);
    trace?.(script);
    coverage.onScript(script);
  });
  // vitest's own process only compiles, and would be slowed for nothing.
  if (!trace && isMainThread && /[\\/]vitest(\.mjs)?$/.test(process.argv[1] ?? "")) return;
  inspecting.start(Boolean(trace));
  if (config.coverage) coverage.install(config.coverage);
}

module.exports = { start };
