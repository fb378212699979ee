// Says what a process that has not ended is doing, once the server asks.
// An idle event loop answers from a timer. A busy one is paused by a thread that runs this same file.
"use strict";
const { Worker, isMainThread, workerData } = require("node:worker_threads");

const [TICK_MS, PATIENCE_MS, SAMPLES, SAMPLE_MS] = [250, 500, 6, 25];
let watcher;

/** `readAwaits` gives the pending awaits. */
function install(config, readAwaits) {
  const { setInterval } = require("node:timers");
  const { guarded, isAskedToExamine, send } = require("./channel.cjs");
  const frames = require("./frames.cjs");
  const { on } = require("./inspecting.cjs");
  const hasAnswered = new Int32Array(new SharedArrayBuffer(4));
  const onTick = () => {
    if (!isAskedToExamine() || Atomics.exchange(hasAnswered, 0, 1)) return;
    send({ hang: { problem: idleText(), has_more: true } }); // The rest may take too long.
    send({ awaits: guarded(readAwaits)() ?? {} });
  };
  setInterval(guarded(onTick), TICK_MS).unref();
  if (!isMainThread) return;
  const samples = [];
  on("Debugger.paused", ({ callFrames, reason, hitBreakpoints }) => {
    if (reason !== "other" || hitBreakpoints?.length || !isAskedToExamine()) return;
    samples.push(frames.describe(callFrames, !callFrames.some(frames.isUsers)));
    if (samples.length === SAMPLES && !Atomics.exchange(hasAnswered, 0, 1))
      send({ hang: { waiters: [busy(samples)] } });
  });
  const options = {
    workerData: { folder: config.folder, hasAnswered },
    execArgv: [],
    env: {},
    stdout: true,
    stderr: true,
  };
  watcher = new Worker(__filename, options).on("error", () => {});
  watcher.unref();
}

function idleText() {
  const handles = process._getActiveHandles().flatMap((each) => {
    if (each.fd >= 0) return each.fd === 0 && each._handle?.reading ? "stdin" : [];
    if (each.spawnargs) return `the child ${each.spawnargs.join(" ").slice(0, 80)}`;
    if (each.listening) return `a server on ${each.address().port ?? each.address()}`;
    return each.remotePort ? `a connection to ${each.remoteAddress}:${each.remotePort}` : [];
  });
  const timers = process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  const reasons = [...handles.slice(0, 8), ...(timers ? [`${timers} timer${timers > 1 ? "s" : ""}`] : [])];
  return `the event loop still turns, kept alive by ${reasons.join(", ") || "an open handle"}`;
}

/** The frames that every sample has, with the first one's values parted by whether they changed. */
function busy(samples) {
  const isShared = (frame, up) => samples.every((each) => each.at(-1 - up)?.name === frame.name);
  const outermostFirst = [...samples.at(-1)].reverse();
  const unshared = outermostFirst.findIndex((frame, up) => !isShared(frame, up));
  const common = outermostFirst.slice(0, unshared > 0 ? unshared : undefined).reverse();
  const seen = samples.flatMap((each) => each.at(-common.length)?.locals ?? []);
  const [top] = common;
  const sampled = common.map((frame, index) =>
    overTime(samples.map((each) => each.at(index - common.length))),
  );
  if (top?.locals) {
    top.changing = top.locals.filter(({ name, value }) =>
      seen.some((each) => each.name === name && each.value !== value),
    );
    top.locals = top.locals.filter((each) => !top.changing.includes(each));
  }
  const loop = `${top?.name ?? "library code"} keeps the event loop from turning`;
  return {
    name: "the main thread",
    wait: null,
    place: 0,
    frames: common,
    brief: common.slice(0, 2),
    loop,
    sampled: sampled.filter(Boolean).reverse(),
  };
}

/** One frame in each sample, for `evidence/progress.py`. */
function overTime(seen) {
  if (!seen.every((frame) => frame?.locals && frame.file === seen[0].file)) return undefined;
  const texts = new Map();
  for (const { name, value } of seen.flatMap((frame) => [...frame.locals, ...frame.nearby]))
    texts.set(name, [...(texts.get(name) ?? []), value]);
  const values = [...texts].map(([name, each]) => ({ name, texts: each }));
  return { file: seen[0].file, lines: seen.map((frame) => frame.line), values };
}

async function pauseIfSilent({ folder, hasAnswered }) {
  const { existsSync } = require("node:fs");
  const sleep = (time) => Atomics.wait(hasAnswered, 0, 0, time);
  while (!existsSync(`${folder}/examine`)) sleep(TICK_MS);
  sleep(PATIENCE_MS);
  if (Atomics.load(hasAnswered, 0)) return; // The end of a session would make V8 forget a snapshot's ids.
  const session = new (require("node:inspector").Session)();
  const alive = setInterval(() => {}, TICK_MS);
  session.connectToMainThread();
  session.post("Debugger.enable");
  session.on("Debugger.paused", () => session.post("Debugger.resume"));
  session.on("Debugger.resumed", () => {
    if (sleep(SAMPLE_MS) === "timed-out") return session.post("Debugger.pause");
    clearInterval(alive);
    session.disconnect();
  });
  session.post("Debugger.pause");
}

if (require.main === module) pauseIfSilent(workerData);
else module.exports = { install, watcher: () => watcher };
