// V8's sampling heap profiler, read at even steps, and a snapshot of the heap while one is still quick to take.
"use strict";
const { renameSync } = require("node:fs");
const { Session } = require("node:inspector");
const v8 = require("node:v8");
const { isMainThread } = require("node:worker_threads");
const places = require("./profile_places.cjs");
const { isLibrary, pathOf } = require("./scripts.cjs");

const MB = 2 ** 20;
const [SAMPLE_BYTES, MAX_READINGS, COST_SHARE] = [8192, 12, 0.25];
const [MIN_GROWTH, EARLY_GROWTH, QUICK_HEAP, MAX_HEAP] = [MB / 4, 12 * MB, 32 * MB, 150 * MB];
const LOADS = /^node:internal\/(modules|bootstrap|main)\//;
let [readings, step, due, peak] = [[], 0.02, 0.02, 0];
let run, before, snapshotAt;

function start(given) {
  run = given;
  if (!run.config.is_attached && isMainThread) {
    // What an inlined function allocates is charged to its caller.
    v8.setFlagsFromString("--no-turbo-inlining");
    if (parseInt(process.versions.node) >= 22) v8.setFlagsFromString("--no-maglev-inlining");
    if (!isLibrary(process.argv[1])) keepTopLevel();
  }
  before = v8.getHeapStatistics();
  run.post("HeapProfiler.startSampling", { samplingInterval: SAMPLE_BYTES });
}

/** V8 frees the main script's variables with its last line. A closure that is made there keeps them for the report. */
function keepTopLevel() {
  const session = new Session();
  let isSet = false;
  session.on("Debugger.scriptParsed", ({ params: { scriptId, url } }) => {
    const path = pathOf(url);
    if (isSet || isLibrary(path) || !path.startsWith(process.argv[1])) return;
    session.post("Debugger.getPossibleBreakpoints", { start: { scriptId, lineNumber: 0 } }, (_, found) => {
      isSet = true;
      // In CommonJS, the very last place belongs to a wrapper that has already returned.
      for (const location of found?.locations.slice(-2) ?? [])
        if (location.type === "return") session.post("Debugger.setBreakpoint", { location });
    });
  });
  session.on("Debugger.paused", ({ params: { callFrames, hitBreakpoints } }) => {
    for (const breakpointId of hitBreakpoints ?? [])
      session.post("Debugger.removeBreakpoint", { breakpointId });
    if (hitBreakpoints?.length && !callFrames[0].functionName) {
      const expression = `globalThis[Symbol.for("haltpoint.profile")].topLevel = () => {}`;
      session.post("Debugger.evaluateOnCallFrame", { callFrameId: callFrames[0].callFrameId, expression });
    }
    session.post("Debugger.resume");
  });
  session.connect();
  session.post("Debugger.enable", { maxScriptsCacheSize: 0 });
}

/** The bytes that are alive, by stack. V8 collects the garbage first. */
function read() {
  const [bytes, at] = [new Map(), run.seconds()];
  const pending = run.post("HeapProfiler.getSamplingProfile").profile.head.children.map((each) => [each, []]);
  let total = 0;
  for (const [{ callFrame, selfSize, children }, outer] of pending) {
    const id = places.frameId(callFrame);
    if (id === null) continue;
    const calls = id === undefined || id === outer.at(-1) ? outer : [...outer, id];
    for (const child of children) pending.push([child, calls]);
    if (!selfSize) continue;
    const inner = calls
      .map((each) => places.frames[each])
      .findLast((each) => each.path || LOADS.test(each.url));
    const key = inner && !inner.path ? "" : calls.join(); // Loaded code is no growth of the line that asked for it.
    bytes.set(key, (bytes.get(key) ?? 0) + selfSize);
    total += selfSize;
  }
  const external = Math.max(0, v8.getHeapStatistics().external_memory - before.external_memory);
  peak = Math.max(peak, total + external);
  return { at, bytes, external, total: total + external, grown: total + external - (bytes.get("") ?? 0) };
}

function save(last, state) {
  const earlier = readings.filter((each) => each !== last);
  const series = (of) => [of(last), earlier.map(of)];
  const kept = [...last.bytes.keys()].map((key) => [
    key ? key.split(",").map(Number) : [],
    ...series((each) => each.bytes.get(key) ?? 0),
  ]);
  const in_use = [...earlier, last].map((each) => [each.at, each.total]);
  const external = series((each) => each.external);
  run.save({ ...places.describe(), kept, external, in_use, peak, snapshotAt, seconds: last.at }, state);
}

function snapshot(at) {
  v8.writeHeapSnapshot(`${run.name}.part`);
  renameSync(`${run.name}.part`, `${run.name}.heapsnapshot`);
  snapshotAt = at;
}

const heapSize = () => v8.getHeapStatistics().used_heap_size;

function tick() {
  places.sight();
  const began = run.seconds();
  if (began < due) return;
  const last = read();
  readings.push(last);
  save(last, "tick");
  const cost = run.seconds() - began;
  if (readings.length >= MAX_READINGS) [readings, step] = [readings.filter((_, at) => at % 2), step * 2];
  const isRising =
    readings.length > 2 && readings.slice(-3).every((each, at, all) => !at || each.grown > all[at - 1].grown);
  const isOwn = () => places.frames.some((each) => each.isWanted);
  if (!snapshotAt && isRising && last.grown > EARLY_GROWTH && heapSize() < MAX_HEAP && isOwn()) {
    snapshot(last.at);
    save(last, "tick");
  }
  due = run.seconds() + Math.max(step, cost / COST_SHARE);
}

function finish(state) {
  const last = read();
  const limit = snapshotAt ? QUICK_HEAP : MAX_HEAP;
  if (last.grown > MIN_GROWTH && places.frames.some((each) => each.isWanted) && state === "end") {
    if (heapSize() < limit) {
      save(last, "snapshot");
      snapshot(last.at);
    } else if (!snapshotAt)
      run.notes.add("The heap was too large for a snapshot, so what keeps the objects alive is unknown.");
  }
  save(last, state);
  if (state === "end") run.post("HeapProfiler.stopSampling");
}

module.exports = { finish, start, tick };
