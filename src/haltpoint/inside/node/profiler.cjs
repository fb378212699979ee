// Runs one of V8's profilers in this thread, and keeps a report of it up to date in the run's folder.
"use strict";
const { renameSync, writeFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const { join } = require("node:path");
const threads = require("node:worker_threads");
const { forgetModules, hide } = require("./environment.cjs");
const places = require("./profile_places.cjs");
const pulse = require("./profile_pulse.cjs");

const LAUNCHER = /[\\/](npm|npx|pnpm|pnpx|yarn|yarnpkg|corepack)(-cli|-[\d.]+)?(\.[cm]?js)?$/;
const [{ stringify }, clock, { now }] = [JSON, process.hrtime.bigint, Date]; // Tests replace these with fakes.
const { isMainThread, threadId } = threads;
const session = new Session();

function post(method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => (answer = error ? undefined : result));
  return answer;
}

function start(config) {
  if (globalThis[pulse.KEY] || threads.isInternalThread || !process.features.inspector) return;
  const name = join(config.folder, `${process.pid}-${threadId}`);
  const write = (suffix, value) => {
    writeFileSync(`${name}.draft`, stringify(value));
    renameSync(`${name}.draft`, name + suffix);
  };
  const startsTestFiles =
    process.execArgv.includes("--test") && !/isolation[= ]none/.test(process.execArgv.join(" "));
  const isLauncher = isMainThread && (startsTestFiles || LAUNCHER.test(process.argv[1] ?? ""));
  try {
    if (isLauncher && !config.is_attached) return write(".launcher", {});
    write(".json", { seconds: 0, notes: [], unseen: [] });
  } catch {
    return; // The run is over, or Node's permission model forbids it.
  }
  const [notes, unseen] = [new Set(), new Set()];
  let [began, isOver, isBusy] = [clock(), false, true];
  const seconds = () => Number(clock() - began) / 1e9;
  const run = { config, session, post, seconds, name, notes };
  const profiler = config.what === "time" ? require("./profile_time.cjs") : require("./profile_memory.cjs");
  run.save = (facts, state) => {
    const about = { program: process.argv[1], runtime: process.execPath, seconds: seconds(), at: now() };
    write(".json", { ...about, ...facts, state, notes: [...notes], unseen: [...unseen] });
  };

  /** `reason` is "tick", "flush" before a likely end, or "end". It may run in the midst of the program's code. */
  function act(reason) {
    if (isOver || isBusy) return;
    isBusy = true;
    try {
      if (reason === "tick") profiler.tick();
      else profiler.finish(reason);
    } catch (error) {
      unseen.add(`Node's profiler failed once: ${error?.message}`);
    }
    isBusy = false;
    isOver = reason === "end";
  }

  function end() {
    if (isOver) return;
    beat.stop();
    act("end");
    if (!config.is_attached) return;
    session.disconnect();
    process.off("exit", end);
    delete globalThis[pulse.KEY];
  }

  session.connect();
  places.install(run);
  const beat = pulse.install(run, act, end);
  if (config.is_attached) {
    process.on("exit", end);
  } else {
    require("./profile_ends.cjs").install(run, beat, end, () => act("flush"));
    hide((text) => unseen.size < 20 && unseen.add(text));
  }
  began = clock();
  profiler.start(run);
  isBusy = false;
  forgetModules(config.folder);
}

module.exports = { start };
