// Counts the calls of a function, and steps through the chosen one.
"use strict";
const { guarded, milliseconds, send } = require("./channel.cjs");
const failures = require("./failures.cjs");
const frames = require("./frames.cjs");
const { SHARED, on, post, shared, valueOf } = require("./inspecting.cjs");
const { byId } = require("./scripts.cjs");
const stopwatch = require("./stopwatch.cjs");
const { MAX_DETOURS, Tree, functionOf, resultOf, stopAtReturns } = require("./trees.cjs");
const { errorText } = require("./values.cjs");

const [MAX_CALLS, MAX_STEPS] = [4, 20_000];
const traces = new Map();
let chosen, follower;
// While it steps, V8 may evaluate a call's condition for a throw in the first statement, and passes over the throw if
// that is false. So the condition then pauses, and its count waits until the pause has shown which it was.
let isSteppingIn = false;
let pendingCount;

class Follower {
  constructor(trace, callFrames, { seconds, depth, packages }) {
    const [top, ...callers] = callFrames;
    const caller = callers.find(frames.isUsers);
    this.trace = trace;
    this.function = functionOf(top);
    this.depth = callFrames.length;
    this.until = milliseconds() + (seconds * 1000) / 3;
    this.values = new Map();
    this.steps = 0;
    this.tree = depth > 1 ? new Tree(depth, packages, top) : undefined;
    const given = this.changes(top).filter(({ name }) => trace.parameters.includes(name));
    send({ call: { ...trace.facts, arguments: given, caller: caller && frames.named(caller) } });
  }

  changes(callFrame) {
    const { own } = frames.variables(callFrame, false);
    if (this.trace.isMethod) own.set("this", valueOf(callFrame.this));
    const isNew = ({ name, value }) =>
      value !== (this.values.has(name) ? this.values.get(name) : this.steps && "undefined");
    const changed = frames.shown(own).filter(isNew);
    for (const { name, value } of changed) this.values.set(name, value);
    return changed;
  }

  /** The request that carries on; none once the call has ended. */
  onPause({ callFrames, reason, data }) {
    const [top] = callFrames;
    const isOwn = functionOf(top) === this.function;
    // After an `await` or a `yield`, the call goes on under other callers.
    const isRecursion = this.tree && functionOf(callFrames.at(-this.depth) ?? {}) === this.function;
    if (isOwn && this.maySuspend && !isRecursion) this.depth = callFrames.length;
    const depth = callFrames.length - this.depth;
    const isInside = depth >= 0 && functionOf(callFrames[depth]) === this.function;
    if (["exception", "promiseRejection"].includes(reason)) {
      this.handledAt = undefined;
      // If it is not caught, there may be no further pause.
      if (isInside) send({ call: { ...this.trace.facts, raised: (this.raised = errorText(valueOf(data))) } });
      if (isInside && depth > 0 && this.callee) this.callee.raised = this.raised;
      return isInside && depth > 0 && !this.tree ? "stepOut" : "stepOver";
    }
    this.tree?.leave(isInside ? depth : 0, this.raised, top);
    if (!isInside)
      return this.end(this.raised ? { raised: this.raised } : { suspended: this.trace.suspends });
    if (depth > 0 && this.tree) return this.inTree(callFrames, depth);
    return depth > 0 ? this.inCallee(top, depth) : this.inOwnFrame(top);
  }

  inTree(callFrames, depth) {
    // A `finally` passes an exception on without another pause, so only a return shows that it was caught.
    this.handledAt = Math.min(this.handledAt ?? depth, depth);
    if (this.raised && depth === this.handledAt && callFrames[0].returnValue) {
      this.raised = undefined;
      send({ call: { ...this.trace.facts, raised: null } });
    }
    const isLate = Boolean(this.release) || milliseconds() > this.until;
    if (isLate) this.giveUp(callFrames[depth]);
    return this.tree.onPause(callFrames, depth, isLate);
  }

  giveUp(callFrame) {
    if (this.release) return;
    send({ call: { ...this.trace.facts, unfollowed: true, lines_run: this.steps } });
    this.release = stopAtReturns(callFrame);
  }

  inCallee(top, depth) {
    if (!this.callee && !this.release && depth === 1 && frames.isUsers(top) && this.calls++ < MAX_CALLS) {
      const given = frames
        .shown(frames.variables(top, false).own)
        .filter(({ value }) => value !== "undefined");
      this.callee = { name: top.functionName || "<anonymous>", given, ...frames.named(top) };
      this.callee.began = stopwatch.seconds();
      [this.releaseCallee, this.detours] = [stopAtReturns(top), 0];
    }
    if (this.callee && depth === 1 && top.returnValue) {
      this.callee.result = resultOf(top);
      this.raised = this.callee.raised = undefined;
      send({ call: { ...this.trace.facts, raised: null } });
      this.leaveCallee();
    } else if (this.callee && this.detours++ > MAX_DETOURS) this.releaseCallee(); // It is recursive.
    return "stepOut";
  }

  leaveCallee() {
    if (!this.callee) return;
    this.releaseCallee();
    stopwatch.sendStep({ callee: this.callee });
    this.callee = undefined;
  }

  inOwnFrame(top) {
    this.leaveCallee();
    const { line } = byId.get(top.location.scriptId).original(top.location);
    if (line !== this.line) this.calls = 0;
    if (this.raised) send({ call: { ...this.trace.facts, raised: null } });
    if (!this.release) stopwatch.sendStep({ changed: this.changes(top), raised: this.raised, line });
    [this.line, this.raised] = [line, this.raised && this.trace.mayRethrow ? this.raised : undefined];
    if (top.returnValue) return this.end({ returned: resultOf(top) });
    if (!this.release && (++this.steps > MAX_STEPS || milliseconds() > this.until)) this.giveUp(top);
    // Stepping into an `await` would leave the call for whatever runs next.
    this.maySuspend = this.trace.suspendingLines.includes(line);
    if (this.tree && !this.release) return "stepInto";
    return this.release ? "stepOut" : this.maySuspend || this.calls >= MAX_CALLS ? "stepOver" : "stepInto";
  }

  end(outcome) {
    this.leaveCallee();
    this.release?.();
    send({ call: { ...this.trace.facts, ...outcome } });
  }
}

/** True for the chosen call, which then pauses. */
function onCall(question, key, when) {
  const trace = traces.get(key);
  let [matches, error] = [false, undefined];
  try {
    matches = Boolean(when());
  } catch (thrown) {
    error = errorText(thrown).slice(0, 200);
  }
  const count = { call: { ...trace.facts, counted: matches, when_error: error } };
  if (isSteppingIn) return Boolean((pendingCount = count));
  send(count);
  if (!matches || ++trace.matches !== question.call || chosen) return false;
  chosen = trace;
  return true;
}

/** Returns the function that must be given each script as it is loaded. */
function install(question) {
  shared.onCall = guarded((key, when) => onCall(question, key, when));
  let isOver = false;
  on("Debugger.paused", (pause) => {
    if (!chosen || isOver) return;
    stopwatch.notePause();
    if (pendingCount && !["exception", "promiseRejection"].includes(pause.reason)) send(pendingCount);
    pendingCount = undefined;
    if (!follower) failures.setMayPause(true);
    follower ??= new Follower(chosen, pause.callFrames, question);
    const request = follower.onPause(pause);
    [isOver, isSteppingIn] = [!request, request === "stepInto"];
    if (isOver) failures.setMayPause(false);
    post(`Debugger.${request ?? "resume"}`);
    stopwatch.noteResume();
  });
  return (script) => {
    question.places.forEach((place, key) => {
      const isHere = (script.isUsers || script.path === place.file) && script.holds(place.file);
      const location = isHere && script.generated(place.file, place.line, place.column);
      const when = new Map(place.spellings).get(question.when) ?? "true";
      const condition = `${SHARED}.onCall(${key}, () => (${when}\n))`;
      if (!location || !post("Debugger.setBreakpoint", { location, condition })) return;
      const facts = { name: place.function, file: place.file, line: place.first };
      if (!traces.has(key)) traces.set(key, { ...place.outline, facts, matches: 0 });
      send({ call: facts });
    });
  };
}

module.exports = { install };
