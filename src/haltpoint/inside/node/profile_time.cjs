// V8's CPU profiler, in slices that are summed by stack, so that a long run takes no more memory.
// The slices overlap: a profiler that stops must walk the whole heap to start again.
"use strict";
const { console: profiles } = require("node:inspector");
const places = require("./profile_places.cjs");

const [SAMPLE_MICROSECONDS, SLICE_SECONDS, COST_SHARE, MAX_STACKS] = [2000, 1, 0.02, 20000];
const outside = { "(idle)": 0, "(program)": 0 };
const stacks = new Map();
let [slice, samples, due] = [0, 0, SLICE_SECONDS / 2];
let run;

function start(given) {
  run = given;
  run.session.on("Profiler.consoleProfileFinished", ({ params }) => {
    if (params.title?.startsWith("haltpoint")) add(params.profile);
  });
  run.post("Profiler.enable");
  run.post("Profiler.setSamplingInterval", { interval: SAMPLE_MICROSECONDS });
  profiles.profile(`haltpoint ${slice}`);
  if (run.config.is_attached && !process.env.NODE_V8_COVERAGE) {
    // A loop that was optimised before is unknown to the profiler. This has V8 compile everything anew.
    run.post("Profiler.startPreciseCoverage");
    run.post("Profiler.stopPreciseCoverage");
  }
}

function add({ nodes, samples: taken, timeDeltas }) {
  const [byId, spent] = [new Map(nodes.map((node) => [node.id, node])), new Map()];
  taken.forEach((id, at) => spent.set(id, (spent.get(id) ?? 0) + timeDeltas[at] / 1e6));
  samples += taken.length;
  for (const node of nodes) for (const child of node.children ?? []) byId.get(child).parent = node;
  for (const [id, seconds] of spent) {
    const node = byId.get(id);
    if (Object.hasOwn(outside, node.callFrame.functionName)) {
      outside[node.callFrame.functionName] += seconds;
      continue;
    }
    let calls = [];
    for (let at = node; at.parent; at = at.parent) {
      if (at.frame === undefined) at.frame = places.frameId(at.callFrame);
      if (at.frame !== undefined) calls.push(at.frame);
    }
    if (calls.includes(null) || node.frame === undefined) continue;
    let running = node;
    while (running.parent && !running.callFrame.url) running = running.parent;
    if (stacks.size > MAX_STACKS) {
      const own = Math.max(
        0,
        calls.findIndex((each) => places.frames[each].isWanted),
      );
      calls = calls.filter((_, depth) => depth === 0 || depth === own || depth === own - 1);
    }
    calls.reverse();
    const ticks = (running.frame !== undefined && node.positionTicks) || [{ line: 0, ticks: 1 }];
    const total = ticks.reduce((sum, each) => sum + each.ticks, 0);
    for (const { line, ticks: count } of ticks) {
      const key = `${calls}:${line}`;
      if (!stacks.has(key)) stacks.set(key, { calls, line, seconds: 0 });
      stacks.get(key).seconds += (seconds * count) / total;
    }
  }
}

function finish(state) {
  const began = run.seconds();
  if (state !== "end") profiles.profile(`haltpoint ${slice + 1}`);
  profiles.profileEnd(`haltpoint ${slice++}`);
  const described = places.describe();
  // The ticks of native code have the line of the JavaScript that called it.
  const time = [...stacks.values()].map((each) => {
    const inner = each.calls.findLastIndex((id) => places.frames[id].url);
    each.source ??= inner < 0 ? 0 : places.lineOf(places.frames[each.calls[inner]], each.line);
    return [each.calls, inner, each.source, each.seconds];
  });
  run.save({ ...described, time, samples, outside, seconds: began }, state);
  due = run.seconds() + Math.max(SLICE_SECONDS, (run.seconds() - began) / COST_SHARE);
}

function tick() {
  places.sight();
  if (run.seconds() >= due) finish("tick");
}

module.exports = { finish, start, tick };
