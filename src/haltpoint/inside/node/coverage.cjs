// Sends V8's block coverage, cut into what each test ran. The server finds the statements in it.
"use strict";
const { sep } = require("node:path");
const { guarded, milliseconds, send } = require("./channel.cjs");
const { post } = require("./inspecting.cjs");
const { byId, isLibrary } = require("./scripts.cjs");

// What jest and vitest put before a module's first line, and leave out of its source map.
const WRAPPER = /^(\(\{"Object\.<anonymous>":function\([^)]*\)\{|'use strict';async \([^)]*\)=>\{\{)/;
const running = new Map();
const wanted = new Map();
let asked;
let [lastId, spent, hasLoaded] = [0, 0, true];

const isWanted = (path) =>
  Boolean(path) &&
  (!isLibrary(path) ||
    asked.packages.some(
      (name) => path.split(`${sep}node_modules${sep}`).at(-1).startsWith(`${name.replace("/", sep)}${sep}`),
    ));

/** For each source file, `[line, column, offset]` of its places in a script. With no map, each line's start. */
function places(script) {
  const text = post("Debugger.getScriptSource", { scriptId: script.id })?.scriptSource ?? "";
  const starts = [WRAPPER.exec(text)?.[0].length ?? 0];
  for (const end of text.matchAll(/\r\n|[\n\r\u2028\u2029]/g)) starts.push(end.index + end[0].length);
  if (!script.map) return { [script.path]: starts.map((offset, row) => [row + 1, 1, offset]) };
  const found = {};
  script.map.rows().forEach((row, number) => {
    for (const { file, line, column, generated } of number < starts.length ? row : []) {
      if (isWanted(file)) (found[file] ??= []).push([line, column, starts[number] + generated]);
    }
  });
  return found;
}

/** Whether a script's coverage is of use. The server is told of its places the first time. */
function admit(scriptId) {
  if (!wanted.has(scriptId)) {
    const script = byId.get(scriptId);
    wanted.set(scriptId, isWanted(script?.path));
    if (wanted.get(scriptId))
      send({ coverage: { script: scriptId, is_mapped: Boolean(script.map), places: places(script) } });
  }
  return wanted.get(scriptId);
}

/** Credits what has run since the last time to the tests under way, if there are any. V8 then counts anew. */
function take() {
  const start = milliseconds();
  const ranges = {};
  for (const { scriptId, functions } of post("Profiler.takePreciseCoverage")?.result ?? []) {
    if (!admit(scriptId)) continue;
    ranges[scriptId] = functions.flatMap((each) =>
      each.ranges.map(({ startOffset, endOffset, count }) => [startOffset, endOffset, count]),
    );
  }
  send({ coverage: { tests: [...running.values()], ranges } });
  hasLoaded = false;
  spent += milliseconds() - start;
}

/** A test that begins after the time for taking coverage is used up is left out. */
const begin = guarded((test) => {
  if (!asked || running.has(test) || spent > 1000 * asked.seconds) return;
  if (hasLoaded || running.size) take();
  running.set(test, ++lastId);
});

/** `describe` gives the test's `file`, `titles` and `status`. */
const end = guarded((test, describe) => {
  if (!running.has(test)) return;
  const facts = describe();
  if (facts.status !== "skipped") take();
  send({ coverage: { test: running.get(test), ...facts } });
  running.delete(test);
});

function onScript(script) {
  hasLoaded ||= Boolean(asked) && isWanted(script.path);
}

/** Only code that is compiled from now on has its blocks counted. */
function install(question) {
  asked = question;
  post("Profiler.enable");
  post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  process.on(
    "exit",
    guarded(() => lastId || take()),
  );
}

module.exports = { begin, end, install, isOn: () => Boolean(asked), onScript };
