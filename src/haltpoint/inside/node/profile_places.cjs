// The functions of a profile, and their places in the source. V8's profiles name no caller's line, and no
// column. So the stack is also read at each pulse, which tells from where one function calls another.
"use strict";
const { readFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const Module = require("node:module");
const { sep } = require("node:path");
const vm = require("node:vm");
const { Script, isLibrary, pathOf } = require("./scripts.cjs");

const [LEAF, MAX_SIGHTINGS, NAME_COLUMNS] = [-1, 20000, 24];
const OWN_WORK = /^haltpoint:|[\\/]profile(r|_pulse|_time|_memory|_places)\.cjs$/;
const WRAPPER = /^(apply|construct)$/;
const plainLoader = Module._extensions[".js"];
const [frames, frameIds, byLine, scripts, sightings] = [[], new Map(), new Map(), new Map(), new Map()];
let run, readStack;

function install(given) {
  run = given;
  // vitest leaves out its source maps unless a debugger seems to listen.
  const inspector = require("node:inspector");
  if (process.env.VITEST && !run.config.is_attached && !inspector.url()) inspector.url = () => "haltpoint";
}

const isWanted = (path) =>
  !isLibrary(path) ||
  run.config.packages.some((name) =>
    path?.includes(`${sep}node_modules${sep}${name.replace("/", sep)}${sep}`),
  );
const isOwnWork = (url) => OWN_WORK.test(url) && (url[0] === "h" || pathOf(url).startsWith(__dirname));

/** The number of one of V8's call frames. Undefined for a wrapper of ours, and null for our own work. */
function frameId({ functionName: name, url, lineNumber, columnNumber }) {
  const key = `${url}:${lineNumber}:${columnNumber}:${name}`;
  if (!frameIds.has(key)) {
    const path = pathOf(url);
    const isOurs = path?.startsWith(__dirname) || path?.startsWith(run.config.folder);
    const frame = { name, url, path, lineNumber, columnNumber, id: frames.length, isWanted: isWanted(path) };
    frameIds.set(
      key,
      isOwnWork(url) || (isOurs && !WRAPPER.test(name)) ? null : isOurs ? undefined : frames.push(frame) - 1,
    );
    const line = `${path ?? url}:${lineNumber}`;
    if (!isOurs) byLine.set(line, [...(byLine.get(line) ?? []), frame]);
  }
  return frameIds.get(key);
}

/** The running functions that have a source, the innermost first. A context of its own has its own `Error`. */
function stack() {
  readStack ??= vm.runInNewContext(
    `Error.stackTraceLimit = 100;
    Error.prepareStackTrace = (_, sites) => sites.filter((each) => !each.isAsync()).map((each) => [
      each.getScriptNameOrSourceURL(), each.getFunctionName() ?? "", each.getEnclosingLineNumber() - 1,
      each.getEnclosingColumnNumber() - 1, each.getLineNumber() - 1, each.getColumnNumber() - 1]);
    () => new Error().stack`,
    {},
    "haltpoint:stack",
  );
  const sites = readStack(); // It is text while the program is itself formatting a stack.
  return (Array.isArray(sites) ? sites : []).filter(
    ([url]) => url && !url.startsWith("haltpoint:") && !url.startsWith(__dirname),
  );
}

function sight(sites = stack()) {
  sites.forEach((site, depth) => {
    if (site[0].startsWith("node:")) return;
    const callee = sites[depth - 1]?.slice(0, 4);
    const key = `${site}|${callee}`;
    if (sightings.has(key)) sightings.get(key).count++;
    else if (sightings.size < MAX_SIGHTINGS) sightings.set(key, { site, callee, count: 1 });
  });
}

/** The present stack in the source's terms, the outermost first. */
function here() {
  const sites = stack();
  sight(sites);
  findScripts(sites.map(([url]) => pathOf(url)));
  return sites.reverse().map(([url, name, , , row, column]) => [name, ...original(pathOf(url), row, column)]);
}

/** Only the debugger knows the source map of code that a loader has compiled. It is enabled for a moment. */
function findScripts(paths) {
  const unknown = new Set(paths.filter((path) => path && !scripts.has(path) && isWanted(path)));
  if (!unknown.size) return;
  const mayBeCompiled =
    Module._extensions[".js"] !== plainLoader ||
    run.config.is_attached ||
    !process.argv[1] ||
    /node_modules|--(import|(experimental-)?loader)|jest|vitest/.test(
      [process.argv[1], ...process.execArgv, process.env.NODE_OPTIONS].join(" "),
    ) ||
    [...unknown].some((path) => !/\.[cm]?js$/.test(path));
  if (mayBeCompiled) {
    const onScript = ({ params }) => {
      const path = pathOf(params.url);
      if (unknown.has(path) && !scripts.get(path)?.mapUrl) scripts.set(path, new Script(params));
    };
    const other = new Session();
    other.on("Debugger.scriptParsed", onScript).connect();
    other.post("Debugger.enable", { maxScriptsCacheSize: 0 });
    other.disconnect();
  }
  for (const path of unknown) {
    if (scripts.has(path)) continue;
    try {
      const sourceMapURL = /\/\/# sourceMappingURL=(\S+)\s*$/.exec(readFileSync(path, "latin1"))?.[1];
      scripts.set(path, mayBeCompiled ? null : new Script({ scriptId: path, url: path, sourceMapURL }));
    } catch {
      scripts.set(path, null);
    }
  }
}

/** `[file, line]`. The line is 0 if unknown. */
function original(path, lineNumber, columnNumber) {
  const script = scripts.get(path);
  if (!script) return [path ?? "", script === null ? 0 : lineNumber + 1];
  const { file, line } = script.original({ lineNumber, columnNumber });
  return [file ?? path, file ? (line ?? 0) : 0];
}

/** The source's line for a whole generated line: 0 if it has none, and LEAF if it has several. */
function lineOf(frame, line) {
  const row = scripts.get(frame.path)?.map?.rows()[line - 1] ?? [];
  if (row.some((each) => Math.abs(each.line - row[0].line) > 1)) return LEAF;
  return line && lineIn(frame, line - 1, 0);
}

/** 0 unless the place is in the function's own source file. */
function lineIn(frame, lineNumber, columnNumber) {
  const [file, line] = original(frame.path, lineNumber, columnNumber);
  return file === frame.place[0] ? line : 0;
}

/** `[name, file, first line]`. A module's top level, with any wrapper, has no name and begins at line 1. */
function describeFrame(frame) {
  const { name, path, lineNumber, columnNumber } = frame;
  const map = scripts.get(path)?.map;
  const isWrapper = !name || name === "Object.<anonymous>";
  const isTop = map && isWrapper && !lineNumber && columnNumber <= (map.rows()[0][0]?.generated ?? Infinity);
  if (isTop) frame.place = map.sources.length === 1 ? [map.sources[0], 1] : [path, 0];
  else frame.place = original(path, lineNumber, columnNumber);
  return [isTop ? "" : name, ...frame.place];
}

/** A stack trace has a function begin at its keyword, and a profile at its parameters. */
function frameOf([url, name, row, column]) {
  const near = (byLine.get(`${pathOf(url) ?? url}:${row}`) ?? [])
    .filter((each) => each.columnNumber >= column && each.columnNumber <= column + name.length + NAME_COLUMNS)
    .sort((one, other) => one.columnNumber - other.columnNumber);
  return (near.find((each) => each.name === name) ?? near[0])?.id;
}

/** `frames` are `[name, file, first line]`. `sightings` are `[caller, callee or LEAF, line, count]`. */
function describe() {
  findScripts(frames.map((each) => each.path));
  const described = frames.map((each) => (each.described ??= describeFrame(each)));
  const seen = [];
  for (const each of sightings.values()) {
    each.caller ??= frameOf(each.site);
    each.called ??= each.callee ? frameOf(each.callee) : LEAF;
    if (each.caller === undefined || each.called === undefined) continue;
    each.line ??= lineIn(frames[each.caller], ...each.site.slice(4));
    seen.push([each.caller, each.called, each.line, each.count]);
  }
  const wanted = frames.filter((each) => each.isWanted).map((each) => each.id);
  return { wanted, frames: described, sightings: seen };
}

module.exports = { describe, frameId, frames, here, install, lineOf, sight };
