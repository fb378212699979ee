// Lets a profiler act however busy its thread is. A thread that runs this same file interrupts the main
// thread through the inspector, and the main thread passes that on to the program's workers.
"use strict";
const { existsSync, rmSync } = require("node:fs");
const threads = require("node:worker_threads");

const KEY = Symbol.for("haltpoint.profile");
const [FIRST_TICK_MS, LAST_TICK_MS, PATIENCE_MS] = [20, 100, 1000];
const [STOPPED, POSTING, PENDING, FLUSHED, STARTED, NEVER] = [0, 1, 2, 3, 4, 5];
const call = (reason) => ({
  expression: `globalThis[Symbol.for("haltpoint.profile")]?.("${reason}")\n//# sourceURL=haltpoint:pulse`,
  silent: true,
});

function install({ config, session, post }, act, end) {
  const flags = threads.getEnvironmentData(KEY.description) ?? new Int32Array(new SharedArrayBuffer(24));
  const [workers, unanswered] = [new Map(), new Map()];
  const tell = (sessionId, reason) => {
    const message = JSON.stringify({ id: 1, method: "Runtime.evaluate", params: call(reason) });
    unanswered.set(sessionId, (unanswered.get(sessionId) ?? 0) + 1);
    post("NodeWorker.sendMessageToWorker", { sessionId, message });
  };
  const isProfiled = (id) => existsSync(`${config.folder}/${process.pid}-${id}.json`);

  /** Has workers write their reports, and waits for that. */
  function flush(only) {
    const asked = [...workers].filter(([, id]) => (only ?? id) === id && isProfiled(id));
    const wanted = Atomics.load(flags, FLUSHED) + asked.length;
    for (const [sessionId] of asked) tell(sessionId, "flush");
    for (let done; (done = Atomics.load(flags, FLUSHED)) < wanted;)
      if (Atomics.wait(flags, FLUSHED, done, PATIENCE_MS) === "timed-out") break;
  }

  /** Before workers are ended. V8 would take that to end only a call of ours, and the worker would run on. */
  function release(only) {
    flush(only);
    const leaving = [...workers].filter(([, id]) => (only ?? id) === id).map(([sessionId]) => sessionId);
    for (const sessionId of leaving) workers.delete(sessionId);
    // Answers come as interrupts, which a wait serves, though not in the midst of a pulse.
    for (let ms = 0; ms < PATIENCE_MS && !isEndingByPulse && leaving.some((each) => unanswered.get(each)); ms++)
      Atomics.wait(flags, NEVER, 0, 1);
  }

  function onPulse(reason) {
    isEndingByPulse = reason === "end";
    if (isEndingByPulse) return end();
    if (reason === "flush") flush();
    act(reason);
    if (threads.isMainThread) {
      if (reason === "tick") for (const [sessionId, id] of workers) if (id !== own) tell(sessionId, reason);
      Atomics.store(flags, PENDING, 0);
    } else if (reason === "flush") {
      Atomics.add(flags, FLUSHED, 1);
      Atomics.notify(flags, FLUSHED);
    }
  }

  /** Node prints a line, and waits, if it exits while another thread's session is open. */
  function stop() {
    Atomics.store(flags, STOPPED, 1);
    Atomics.notify(flags, STOPPED);
    Atomics.wait(flags, POSTING, 1, PATIENCE_MS);
    Atomics.wait(flags, STOPPED, 1, 1); // A wait serves the interrupts that are due.
    release();
  }

  let own, isEndingByPulse;
  Object.defineProperty(globalThis, KEY, { value: onPulse, configurable: true });
  if (!threads.isMainThread) return { stop() {}, release() {} };
  const options = { workerData: { ...config, flags }, execArgv: [], env: {}, stdout: true, stderr: true };
  const watcher = new threads.Worker(__filename, options).on("error", () => {});
  watcher.unref();
  own = watcher.threadId;
  // Growth shows only between readings, and a short program may be over before the thread has started.
  if (config.what === "memory" && !config.is_attached) Atomics.wait(flags, STARTED, 0, PATIENCE_MS);
  if (!config.is_attached) threads.setEnvironmentData(KEY.description, flags);
  session.on("NodeWorker.attachedToWorker", ({ params: { sessionId, workerInfo } }) => {
    const id = Number(/\d+/.exec(workerInfo.title)?.[0] ?? workerInfo.workerId);
    if (id !== own && !config.is_attached) workers.set(sessionId, id);
    else post("NodeWorker.detach", { sessionId });
  });
  session.on("NodeWorker.detachedFromWorker", ({ params: { sessionId } }) => {
    workers.delete(sessionId);
    unanswered.delete(sessionId);
  });
  session.on("NodeWorker.receivedMessageFromWorker", ({ params: { sessionId } }) => {
    if (unanswered.get(sessionId)) unanswered.set(sessionId, unanswered.get(sessionId) - 1);
  });
  if (!config.is_attached) post("NodeWorker.enable", { waitForDebuggerOnStart: false });
  return { stop, release };
}

function beat({ folder, flags, is_attached, seconds }) {
  const { Session } = require("node:inspector");
  const [flush, deadline] = [`${folder}/${process.pid}.flush`, Date.now() + 1000 * (seconds + 30)];
  Atomics.store(flags, STARTED, 1);
  Atomics.notify(flags, STARTED);
  // Uneven steps do not fall in with a rhythm of the program's. A long run has enough with fewer of them.
  let step = FIRST_TICK_MS;
  while (Atomics.wait(flags, STOPPED, 0, step * (0.5 + Math.random())) === "timed-out") {
    step = Math.min(step + 1, LAST_TICK_MS);
    if (Atomics.load(flags, PENDING)) continue;
    const isOver =
      !existsSync(folder) || existsSync(`${folder}/end`) || (is_attached && Date.now() > deadline);
    const reason = isOver ? "end" : existsSync(flush) ? "flush" : "tick";
    if (reason === "flush") rmSync(flush, { force: true });
    Atomics.store(flags, POSTING, 1);
    if (!Atomics.load(flags, STOPPED)) {
      Atomics.store(flags, PENDING, 1);
      const session = new Session();
      session.connectToMainThread();
      session.post("Runtime.evaluate", call(reason));
      session.disconnect();
    }
    Atomics.store(flags, POSTING, 0);
    Atomics.notify(flags, POSTING);
  }
}

if (require.main === module) beat(threads.workerData);
else module.exports = { KEY, install };
