// Keeps the frames and values of each throw, and reports them if that error ends a test or the process.
"use strict";
const { stripVTControlCharacters } = require("node:util");
const { isMainThread } = require("node:worker_threads");
const awaits = require("./awaits.cjs");
const { guarded, milliseconds, send } = require("./channel.cjs");
const { intercept } = require("./emits.cjs");
const frames = require("./frames.cjs");
const hangs = require("./hangs.cjs");
const holding = require("./holding.cjs");
const { on, post, valueOf } = require("./inspecting.cjs");
const { ABSENT, errorText, isObject, member, preview, stackOf } = require("./values.cjs");

const [MAX_KEPT, MAX_CAUSES, TITLE_CHARS] = [100, 3, 4000];
// Watching throws may take this much, and a share of the run besides. V8's own part of each is an estimate.
const [FREE_MS, SHARE, PAUSE_MS, FRAME_MS] = [700, 0.15, 0.5, 0.2];
const TIMED_OUT = /Timeout of \d+|[Tt]est timed out|Exceeded timeout|Promise resolution is still pending/;
const began = milliseconds();
const throws = [];
let [spent, state, hasUsersCode, hasMissedThrows, hasReported] = [0, "none", false, false, false];

let [hasTests, hasReadAwaits] = [false, false];
let isInTest; // Known only where a runner's loader throws too often to be watched.
// At a throw, V8 evaluates the conditions of that statement's breakpoints again, which would count as a pass.
// So a trace watches throws only while it steps.
let mayPause = true;

const isAssertion = (error) =>
  member(error, "matcherResult") !== ABSENT || /^\w*Assertion\w*(:|$)/.test(errorText(error));
const share = () => spent / (FREE_MS + SHARE * (milliseconds() - began));

/** Pauses at every throw while the user's code may run, for as long as that is cheap. */
function adjust() {
  const wanted = !(mayPause && (isInTest ?? hasUsersCode)) ? "none" : share() < 1 ? "all" : "uncaught";
  hasMissedThrows ||= wanted === "uncaught";
  if (wanted !== state) post("Debugger.setPauseOnExceptions", { state: (state = wanted) });
}

function onThrow({ callFrames, data }) {
  const start = milliseconds();
  if (callFrames.some(frames.isUsers)) {
    const error = valueOf(data);
    const isRethrown = isObject(error) && throws.some((each) => each.error === error);
    const isAsserted = isAssertion(error);
    // An assertion is likelier to fail a test than another error, and so gets the last of the time.
    if (!isRethrown && (isAsserted || data.uncaught || share() < 0.6)) {
      const place = frames.describe(callFrames, !isAsserted);
      if (throws.push({ error, frames: place, comparison: comparison(error) }) > MAX_KEPT) throws.shift();
    } else hasMissedThrows ||= !isRethrown;
  }
  spent += milliseconds() - start + PAUSE_MS + FRAME_MS * callFrames.length;
  adjust();
}

/** Expected against actual, where the error has them and its message may not. */
function comparison(error) {
  const [expected, actual] = ["expected", "actual"].map((key) => member(error, key));
  if (expected === ABSENT || actual === ABSENT || member(error, "showDiff") === false) return "";
  const [message, texts] = [
    errorText(error),
    [expected, actual].map((each) => preview(each, 250).slice(0, 300)),
  ];
  const isTold = member(error, "generatedMessage") === true || texts.every((each) => message.includes(each));
  return isTold || expected === actual ? "" : `\nexpected: ${texts[0]}\nactual: ${texts[1]}`;
}

/** `isCopy` says that a runner has serialised the error, so that only its texts can find its throw. */
function describe(error, { isCopy = false, isMapped } = {}) {
  const isSame = (each) =>
    isCopy
      ? stackOf(each.error) === stackOf(error) && member(each.error, "message") === member(error, "message")
      : each.error === error;
  const seen = throws.findLast(isSame);
  if (!seen && hasMissedThrows) {
    send({ problem: "It threw too often for the values of every throw to be kept. Run one test alone." });
  }
  const title = stripVTControlCharacters(errorText(error))
    .replace(/\n\s*\n/g, "\n")
    .trim()
    .slice(0, TITLE_CHARS);
  return {
    title: title + (seen?.comparison ?? comparison(error)),
    frames: seen?.frames ?? frames.fromText(stackOf(error), isMapped),
  };
}

/** The pending awaits. The last throw stands in for a rejected promise that the program has dropped. */
function readAwaits() {
  if (!hasUsersCode) return undefined;
  const found = awaits.examine(holding.hasHeldAll(), describe);
  const last = throws.at(-1);
  if (last && found.pending?.length && !found.rejected.length && !hasTests)
    found.rejected.push({ title: `the last error thrown was ${errorText(last.error)}`, frames: last.frames.slice(0, 2) });
  return found;
}

/** A test that has timed out has no throw to show, but may still be awaiting. Only the first is looked into. */
function awaitsOfTimedOut({ title }) {
  if (hasReadAwaits || !TIMED_OUT.test(title)) return [];
  hasReadAwaits = true;
  return readAwaits()?.pending ?? [];
}

function report(error, origin, name = "", options = {}) {
  const described = describe(error, options);
  const related = origin === "test" ? awaitsOfTimedOut(described) : [];
  hasReported = true;
  for (
    let cause = member(error, "cause");
    isObject(cause) && related.length < MAX_CAUSES;
    cause = member(cause, "cause")
  ) {
    const { title, frames } = describe(cause, options);
    related.push({ title: `caused by ${title}`, frames: frames.slice(0, 2) });
  }
  const top = described.frames.find((each) => each.locals);
  const cause = `${origin} ${top ? `${described.title.split(":")[0]} ${top.file}:${top.line}` : described.title}`;
  send({ failure: { ...described, related, origin, name, cause, test_id: options.id } });
}

function install(watchesThrows) {
  mayPause = watchesThrows;
  on(
    "Debugger.paused",
    (pause) => ["exception", "promiseRejection"].includes(pause.reason) && onThrow(pause),
  );
  const onUncaught = (error) => {
    const isHandled =
      process.listenerCount("uncaughtException") || process.hasUncaughtExceptionCaptureCallback();
    report(error, isHandled ? "handler" : isMainThread ? "main" : "thread");
  };
  process.on("uncaughtExceptionMonitor", guarded(onUncaught));
  // A listener of ours would keep Node from ending the program for a rejection.
  const onRejection = guarded((error) => report(error, "handler"));
  const sendAwaits = guarded(() => send({ awaits: readAwaits() }));
  let isWatcherAnnounced = false;
  const unlessWatcher = (listeners) => (worker) => {
    if (worker === hangs.watcher()) isWatcherAnnounced = true;
    else for (const each of listeners) each.call(process, worker);
  };
  intercept((event, listeners) => {
    if (event === "worker" && hangs.watcher() && !isWatcherAnnounced) return [unlessWatcher(listeners)];
    if (event === "beforeExit") holding.onEmptied();
    if (event === "exit" && !hasTests && holding.isLeftWaiting()) sendAwaits();
    return event === "unhandledRejection" && listeners.length ? [onRejection, ...listeners] : listeners;
  });
  // A program may catch an error, print it and exit. The server looks for it in the output.
  const onExit = (code) =>
    code && !hasReported && throws.slice(-MAX_CAUSES).forEach(({ error }) => report(error, "printed"));
  process.on("exit", guarded(onExit));
}

function onUsersCode() {
  hasUsersCode = true;
  if (mayPause) holding.start();
  adjust();
}

function setInTest(now) {
  isInTest = now;
  adjust();
}

function onTestResult() {
  hasTests = true;
  adjust();
}

function setMayPause(now) {
  mayPause = now;
  adjust();
}

module.exports = { adjust, setMayPause, setInTest, install, onTestResult, onUsersCode, readAwaits, report };
