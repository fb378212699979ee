// Steps through the callees of a followed call, and through theirs.
"use strict";
const { sep } = require("node:path");
const frames = require("./frames.cjs");
const { post, valueOf } = require("./inspecting.cjs");
const { byId } = require("./scripts.cjs");
const { sendStep } = require("./stopwatch.cjs");
const { preview } = require("./values.cjs");

const MAX_DETOURS = 30;

/** Breakpoints at the returns of a frame's function. Only there does V8 show a result. */
function stopAtReturns({ location }) {
  const start = { ...location };
  const found = post("Debugger.getPossibleBreakpoints", { start, restrictToFunction: true })?.locations ?? [];
  const set = found
    .filter((each) => each.type === "return")
    .map((location) => post("Debugger.setBreakpoint", { location }));
  return () =>
    set
      .splice(0)
      .forEach((each) => each && post("Debugger.removeBreakpoint", { breakpointId: each.breakpointId }));
}

const functionOf = (callFrame) => JSON.stringify(callFrame.functionLocation);
const resultOf = (callFrame) => preview(valueOf(callFrame.returnValue));

class Tree {
  constructor(depth, packages, root) {
    this.depth = depth;
    const own = pathOf(root).match(/.*[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+[\\/]/);
    const named = packages.map((name) => `${sep}node_modules${sep}${name.replace("/", sep)}${sep}`);
    this.folders = [...named, ...(own ? [own[0]] : [])];
    /** The calls under way, the outermost first. `height` counts the frames above the followed one. */
    this.open = [];
  }

  /** Ends the calls whose frames have gone. `raised` is the exception that was on its way up, if any. */
  leave(height, raised, top) {
    const isOver = (call) =>
      call.height > height || (call.height === height && call.function !== functionOf(top));
    while (this.open.length && isOver(this.open.at(-1))) this.end(raised ? { raised } : { unfollowed: true });
  }

  end(outcome) {
    const { release, isCut } = this.open.pop();
    release?.();
    sendStep({ ended: { ...outcome, ...(isCut && { unfollowed: true }) } });
  }

  /** The request that carries on from a pause in a callee. Once `isLate`, only results are awaited. */
  onPause(callFrames, height, isLate) {
    const [top] = callFrames;
    const path = pathOf(top);
    const isEntered = frames.isUsers(top) || this.folders.some((each) => path.includes(each));
    let call = this.open.at(-1);
    const isShown = isEntered || path.includes(`${sep}node_modules${sep}`);
    if (height === (call?.height ?? 0) + 1 && !call?.release && !isLate && isShown && !isOurs(path)) {
      const given = frames.shown(frames.variables(top, false).own).filter(({ value }) => value !== "undefined");
      const level = this.open.push((call = { height, function: functionOf(top), detours: 0 }));
      sendStep({ began: { given, ...frames.named(top) } });
      if (level >= this.depth || !isEntered) call.release = awaitResult(top);
    }
    if (call?.height !== height) {
      if (call?.release && call.detours++ > MAX_DETOURS) call.release(); // It is recursive.
      return "stepOut";
    }
    if (top.returnValue) {
      this.end({ result: resultOf(top) });
      return isLate ? "stepOut" : "stepInto"; // A built-in function may be about to call it again.
    }
    // A step over an `await` would go on in this call once it resumes, and miss its callers meanwhile.
    if (!call.release && (isLate || maySuspend(top.location))) [call.release, call.isCut] = [awaitResult(top), true];
    return call.release ? "stepOut" : "stepInto";
  }
}

const pathOf = (callFrame) => byId.get(callFrame.location.scriptId)?.path ?? "";
const sourceLines = new Map();

/** As `stopAtReturns`, but not for a function that suspends: any other call of it might be the next to return. */
function awaitResult(callFrame) {
  const found = post("Debugger.getPossibleBreakpoints", { start: callFrame.location, restrictToFunction: true });
  return found?.locations.some(maySuspend) ? () => {} : stopAtReturns(callFrame);
}

function maySuspend({ scriptId, lineNumber, columnNumber }) {
  if (!sourceLines.has(scriptId))
    sourceLines.set(scriptId, post("Debugger.getScriptSource", { scriptId })?.scriptSource.split("\n") ?? []);
  const line = sourceLines.get(scriptId)[lineNumber] ?? "";
  const statement = line.slice(line.lastIndexOf(";", columnNumber - 1) + 1).match(/^[^;]*/)[0];
  return /\b(await|yield)\b/.test(statement);
}

const isOurs = (path) => path.startsWith(__dirname);

module.exports = { MAX_DETOURS, Tree, functionOf, resultOf, stopAtReturns };
