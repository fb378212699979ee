// Hears of each test's result from its runner, in the thread that runs it. No reporter or flag is added.
"use strict";
const { createHook } = require("node:async_hooks");
const Module = require("node:module");
const { MessagePort, isMainThread } = require("node:worker_threads");
const { guarded, send } = require("./channel.cjs");
const coverage = require("./coverage.cjs");
const failures = require("./failures.cjs");
const { globals } = require("./inspecting.cjs");

const MOCHA_ENDS = { pass: "passed", fail: "failed", pending: "skipped", retry: "skipped" };
const ids = new WeakMap();
let lastId = 0;

/** A later result for the same `test` object replaces the earlier one, as when it is retried. */
const finished = guarded((test, name, status, error, { titles, cancelled, ...options } = {}) => {
  if (!ids.has(test)) ids.set(test, ++lastId);
  const id = ids.get(test);
  send({ test: { id, status, titles, cancelled } });
  if (["failed", "broken"].includes(status)) failures.report(error, "test", name, { ...options, id });
  failures.onTestResult();
});

/** The titles from a test's outermost group down to itself. */
function titles(test, title, parent) {
  return test ? [...titles(parent(test), title, parent), title(test)].filter(Boolean) : [];
}

const nestedTitles = (test) =>
  titles(
    test,
    (each) => each.parent && each.name,
    (each) => each.parent,
  );

const taskTitles = (task) =>
  titles(
    task,
    (each) => !each.filepath && each.name,
    (each) => each.suite,
  );

const relative = (file) => require("node:path").relative(process.cwd(), file);

function before(owner, name, work) {
  const [original, first] = [owner[name], guarded(work)];
  owner[name] = function (...given) {
    first.apply(this, given);
    return original.apply(this, given);
  };
}

function watchJest(runFile) {
  return async function (globalConfig, config, environment, runtime, file, ...rest) {
    const { handleTestEvent } = environment;
    environment.handleTestEvent = function (event, state) {
      const { test } = event;
      if (["run_start", "run_finish"].includes(event.name)) failures.setInTest(event.name === "run_start");
      if (event.name === "test_start") coverage.begin(test);
      if (["test_done", "test_skip", "test_todo"].includes(event.name)) {
        const name = nestedTitles(test).join(" › ");
        const status = event.name !== "test_done" ? "skipped" : test.errors.length ? "failed" : "passed";
        coverage.end(test, () => ({ file, titles: nestedTitles(test), status }));
        // Each error comes with one that was made where the test is declared.
        const [error, declared] = [test.errors[0]].flat();
        const thrown =
          typeof error === "string" ? { message: error, stack: declared?.stack } : (error ?? declared);
        finished(test, name, status, thrown, { isMapped: true, titles: [file, ...nestedTitles(test)] });
      }
      return handleTestEvent?.call(this, event, state);
    };
    const failFile = (error) => finished({}, relative(file), "broken", error, { isMapped: true, titles: [file] });
    try {
      const result = await runFile.call(this, globalConfig, config, environment, runtime, file, ...rest);
      if (result.testExecError) failFile({ ...result.testExecError, message: result.failureMessage });
      return result;
    } catch (error) {
      failFile(error);
      throw error;
    }
  };
}

function watchMocha(runner) {
  if (ids.has(runner) || runner.constructor.name !== "Runner") return; // A parallel one repeats its workers.
  ids.set(runner, 0);
  runner.on("test", coverage.begin);
  for (const [event, status] of Object.entries(MOCHA_ENDS)) {
    runner.on(event, (test) => {
      const own = test.type === "hook" ? test.ctx?.currentTest : test;
      coverage.end(own, () => ({ file: own.file, titles: own.titlePath(), status }));
    });
  }
  const named = (test) => {
    const own = (test.type === "hook" && test.ctx?.currentTest) || test;
    return { titles: [own.file ?? "", ...(own.titlePath?.() ?? [])] };
  };
  runner.on("pass", (test) => finished(test, "", "passed", undefined, named(test)));
  runner.on("pending", (test) => finished(test, "", "skipped", undefined, named(test)));
  runner.on("fail", (test, error) => finished(test, test.fullTitle(), "failed", error, named(test)));
}

/** mocha may be an ES module or a bundle, so its runner is found by the first event that it emits. */
function awaitMocha() {
  const { prototype } = require("node:events");
  const { emit } = prototype;
  prototype.emit = function (...given) {
    if (given[0] === "start" && typeof this.runSuite === "function") {
      guarded(watchMocha)(this);
      if (!process.env.MOCHA_WORKER_ID) prototype.emit = emit;
    }
    return emit.apply(this, given);
  };
}

/** A vitest worker has its results in a tree of tasks. It is read whenever the worker sends a message. */
function watchVitest() {
  const [files, told] = [new Set(), new WeakSet()];
  const visit = (task) => {
    const { state, errors } = task.result ?? {};
    const isSkipped = state === "skip" || ["skip", "todo"].includes(task.mode);
    // A test is marked as failed between its attempts too, and gets its duration last.
    const isOver =
      isSkipped || (["pass", "fail"].includes(state) && (task.tasks || task.result.duration !== undefined));
    task.tasks?.forEach(visit);
    if (!isOver || told.has(task) || (task.tasks && !errors?.length)) return;
    told.add(task);
    const status = state === "fail" ? (task.tasks ? "broken" : "failed") : isSkipped ? "skipped" : "passed";
    finished(
      task,
      [task.file?.name ?? task.name, ...taskTitles(task)].join(" > "),
      status,
      errors?.at(task.result.retryCount ? -1 : 0),
      { isCopy: true, titles: [(task.file ?? task).filepath, ...taskTitles(task)] },
    );
  };
  const look = () => {
    const task = globals().find((each) => each.__vitest_worker__)?.__vitest_worker__.current;
    if (task) files.add(task.file ?? task);
    for (const file of files) {
      visit(file);
      if (file.result?.duration !== undefined && file !== task?.file) files.delete(file);
    }
  };
  if (process.send) before(process, "send", look);
  before(MessagePort.prototype, "postMessage", look);
}

/** A vitest worker notes its current task just before and after each test, which its messages lag behind. */
function followVitestTasks() {
  const state = globals().find((each) => each.__vitest_worker__)?.__vitest_worker__;
  if (!state || ids.has(state)) return;
  ids.set(state, 0);
  const begun = new Set();
  let { current } = state;
  const set = guarded((task) => {
    current = task;
    for (const test of begun) {
      if (test.result?.duration === undefined && test.result?.state !== "skip") continue;
      const status = { pass: "passed", fail: "failed" }[test.result.state] ?? "skipped";
      coverage.end(test, () => ({ file: test.file.filepath, titles: taskTitles(test), status }));
      begun.delete(test);
    }
    if (!task || task.tasks) return;
    begun.add(task);
    coverage.begin(task);
  });
  Object.defineProperty(state, "current", { get: () => current, set, enumerable: true, configurable: true });
}

const nodeTestStatus = (test) => (test.skipped || test.isTodo ? "skipped" : test.passed ? "passed" : "failed");

function coverNodeTests(prototype) {
  before(prototype, "run", function () {
    const isTest = this.constructor.name === "Test" && this.parent;
    if (isTest && !this.skipped && !this.filtered) coverage.begin(this);
  });
  // Where a subtest has failed, it stands for the test around it.
  before(prototype, "postRun", function () {
    const status = this.subtests.some((each) => !each.passed) ? "skipped" : nodeTestStatus(this);
    coverage.end(this, () => ({ file: this.loc?.file, titles: nestedTitles(this), status }));
  });
}

function watchNodeTest() {
  const onReport = function () {
    const isGroup = this.reportedType === "suite";
    const isFile = this.constructor.name === "FileTest"; // Its process reports its tests.
    if (
      !this.parent ||
      this.filtered ||
      isFile ||
      (isGroup && this.passed) ||
      this.error?.failureType === "subtestsFailed"
    )
      return;
    const [name, status] = [nestedTitles(this).join(" > "), nodeTestStatus(this)];
    const error = this.error?.cause ?? this.error;
    const stack = `    at ${this.loc?.file}:${this.loc?.line}:${this.loc?.column}`;
    const thrown = typeof error === "string" ? { message: error, stack } : error;
    const cancelled = status === "failed" && this.cancelled;
    finished(this, name, status, thrown, { titles: [process.argv[1] ?? "", ...nestedTitles(this)], cancelled });
  };
  // Each test is an AsyncResource, which is the one public way to its class.
  const hook = createHook({
    init(id, type, trigger, resource) {
      if (type !== "Test") return;
      let prototype = resource;
      while (prototype && !Object.hasOwn(prototype, "finalize")) prototype = Object.getPrototypeOf(prototype);
      if (prototype) before(prototype, "finalize", onReport);
      if (prototype && coverage.isOn()) coverNodeTests(prototype);
      hook.disable();
    },
  }).enable();
}

const once = (work) => () => void (work = work?.() && undefined);
const WATCHERS = [
  [/^node:internal\/test_runner\/test$/, once(watchNodeTest)],
  [/[\\/]node_modules[\\/]mocha[\\/]/, once(awaitMocha)],
];

function onScript(script) {
  if (!script.isUsers) for (const [pattern, watch] of WATCHERS) pattern.test(script.url) && watch();
  else if (process.env.VITEST && coverage.isOn()) followVitestTasks();
}

function install() {
  const isWorker = process.send || !isMainThread;
  if (process.env.VITEST && isWorker) watchVitest();
  const load = Module._load;
  const jest = /jest-circus[\\/](build[\\/])?runner\.js$/;
  if (
    /[\\/](jest(-cli|-worker|\.js|$)|react-scripts)/.test(process.argv[1] ?? "") ||
    (process.env.JEST_WORKER_ID && !isMainThread)
  ) {
    failures.setInTest(false);
    Module._load = function (request, ...rest) {
      const loaded = load.call(this, request, ...rest);
      if (!jest.test(request)) return loaded;
      return typeof loaded === "function"
        ? watchJest(loaded)
        : { __esModule: true, default: watchJest(loaded.default) };
    };
  }
}

module.exports = { install, onScript };
