// Gets a report written before a process or worker ends, or blocks where nothing can interrupt it.
"use strict";
const { ChildProcess } = require("node:child_process");
const { existsSync, readFileSync, rmSync, writeFileSync } = require("node:fs");
const { Worker } = require("node:worker_threads");
const { intercept } = require("./emits.cjs");
const { synchronousSpawner } = require("./environment.cjs");
const places = require("./profile_places.cjs");

const [{ now }, { parse, stringify }] = [Date, JSON];
const FATAL = [undefined, "SIGTERM", "SIGKILL", "SIGINT", 2, 9, 15];
const [PATIENCE_MS, STEP_MS] = [1000, 5];

function quietly(work, ...given) {
  try {
    work(...given);
  } catch {
    // The run's folder is gone, and the program must not fail for that.
  }
}

function around(owner, name, before, after = () => {}) {
  const apply = (original, self, given) => {
    quietly(before, self, ...given);
    try {
      return Reflect.apply(original, self, given);
    } finally {
      quietly(after);
    }
  };
  owner[name] = new Proxy(owner[name], { apply });
}

function install({ config, name }, beat, end, flush) {
  function beforeSignal(id, signal) {
    if (!FATAL.includes(signal)) return;
    if (id === process.pid) return flush();
    const [report, asked] = [`${config.folder}/${id}-0.json`, now()];
    if (!existsSync(report)) return;
    writeFileSync(`${config.folder}/${id}.flush`, "");
    const isDone = ({ state, at }) => state === "end" || (state === "flush" && at >= asked);
    // The signal is sent synchronously, and so no event can be awaited.
    while (!isDone(parse(readFileSync(report, "utf8"))) && now() < asked + PATIENCE_MS)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, STEP_MS);
  }

  intercept((event, own) => (event === "exit" ? [...own, end] : own));
  around(process, "reallyExit", end);
  around(process, "kill", (_, id, signal) => beforeSignal(id, signal));
  around(ChildProcess.prototype, "kill", (child, signal) => child._handle && beforeSignal(child.pid, signal));
  around(Worker.prototype, "terminate", (worker) => beat.release(worker.threadId));
  const spawner = config.what === "time" && synchronousSpawner();
  if (!spawner) return;
  const block = () => writeFileSync(`${name}.blocked`, stringify({ at: now(), calls: places.here() }));
  around(spawner, "spawn", block, () => rmSync(`${name}.blocked`));
}

module.exports = { install };
