// Describes a paused stack, or the one in an error's text, as frames of the user's source.
"use strict";
const { readFileSync } = require("node:fs");
const { types } = require("node:util");
const { valueOf } = require("./inspecting.cjs");
const { byId, byPath, isLibrary, pathOf } = require("./scripts.cjs");
const { ABSENT, isObject, member, preview } = require("./values.cjs");

const [MAX_FRAMES, MAX_DETAILED, MAX_LOCALS, NEAR_LINES] = [200, 4, 40, 4];
const LOCAL_SCOPES = ["local", "block", "catch"];
const MODULE_NAMES = /^(__\w+|exports|module|require|arguments)$/;
const RUNNERS_CONTEXT = /^(Test|Suite)Context \{\}$/; // node:test keeps all its state private.
const [UNCUT_CHARS, FUNCTION_LINES] = [120, 100];
const sourceLines = new Map();
const stockStackText = Error.prepareStackTrace;

const isUsers = (callFrame) => byId.get(callFrame.location.scriptId)?.isUsers ?? false;

function named(callFrame) {
  const script = byId.get(callFrame.location.scriptId);
  const place = script?.isUsers
    ? script.original(callFrame.location)
    : { file: script?.path ?? script?.url, line: callFrame.location.lineNumber + 1 };
  return { name: callFrame.functionName || "<anonymous>", file: place.file ?? null, line: place.line };
}

function scopeMember(scope, name) {
  try {
    return member(scope, name);
  } catch {
    return ABSENT; // Its declaration has yet to run, or V8 has not kept it.
  }
}

/** A frame's variables by name: its own, and with `withOuter` also those of the code around it. */
function variables(callFrame, withOuter) {
  const [own, outer] = [new Map(), new Map()];
  const isTopLevel = !callFrame.scopeChain.some((scope) => scope.type === "local");
  for (const { type, object, values } of callFrame.scopeChain) {
    const isOwn = LOCAL_SCOPES.includes(type) || (isTopLevel && type === "module");
    const scope = isOwn || (withOuter && !["global", "with"].includes(type)) ? (values ?? valueOf(object)) : undefined;
    for (const name of Object.keys(scope ?? {})) {
      const value = scopeMember(scope, name);
      if (value !== ABSENT && !own.has(name) && !outer.has(name) && !MODULE_NAMES.test(name)) {
        (isOwn ? own : outer).set(name, value);
      }
    }
  }
  return { own, outer };
}

/** Whether a value is mostly functions, as what `require` gives is. */
function isModule(value) {
  const keys =
    isObject(value) && !types.isProxy(value) && !Array.isArray(value) ? Object.keys(value).slice(0, 20) : [];
  return 2 * keys.filter((key) => typeof member(value, key) === "function").length > keys.length;
}

/** A value that will be cut begins with the fields that `fieldsOf` gives for its name. */
function textOf(name, value, fieldsOf) {
  const text = preview(value);
  return fieldsOf && text.length > UNCUT_CHARS ? preview(value, undefined, [], fieldsOf(name)) : text;
}

const shown = (pairs, fieldsOf) =>
  [...pairs]
    .filter(([, value]) => typeof value !== "function")
    .slice(0, MAX_LOCALS)
    .map(([name, value]) => ({ name, value: textOf(name, value, fieldsOf) }))
    .filter(({ value }) => !RUNNERS_CONTEXT.test(value));

function linesOf(file) {
  if (!sourceLines.has(file)) sourceLines.set(file, readFileSync(file, "utf8").split("\n"));
  return sourceLines.get(file);
}

const lineOf = ({ file, line }) => linesOf(file)[line - 1] ?? "";

/** For a variable's name, its fields that the frame's function names, the nearest to the frame's line first. */
function namedFields(callFrame, { file, line }) {
  const script = byId.get(callFrame.location.scriptId);
  const scope = callFrame.scopeChain.find((each) => each.type === "local");
  const [start, end] = [scope?.startLocation, scope?.endLocation].map((at) => at && script.original(at).line);
  const first = Math.max(start || line - NEAR_LINES, line - FUNCTION_LINES, 1);
  const uses = linesOf(file)
    .slice(first - 1, Math.min(end || line + NEAR_LINES, line + FUNCTION_LINES))
    .map((text, index) => ({ text: text.slice(0, 400), distance: Math.abs(first + index - line) }))
    .sort((one, other) => one.distance - other.distance)
    .flatMap(({ text }) => text.match(/[\w$]+(\??\.[\w$]+)+/g) ?? [])
    .map((path) => path.replaceAll("?", ""));
  return (name) =>
    uses.filter((path) => path.startsWith(`${name}.`)).map((path) => path.slice(name.length + 1).split(".")[0]);
}

/** The frame's locals, and as `nearby` the values that the lines around it may use. The server chooses. */
function withValues(callFrame, frame) {
  const { own, outer } = variables(callFrame, true);
  const text = linesOf(frame.file).slice(Math.max(frame.line - 1 - NEAR_LINES, 0), frame.line + NEAR_LINES);
  const find = (name) => {
    if (name === "this") return valueOf(callFrame.this) ?? ABSENT;
    return /^\d+$/.test(name)
      ? Number(name)
      : own.has(name)
        ? own.get(name)
        : outer.has(name)
          ? outer.get(name)
          : ABSENT;
  };
  const nearby = new Map();
  for (const written of text
    .join("\n")
    .slice(0, 4000)
    .match(/[A-Za-z_$][\w$]*(\??\.[\w$]+|\[[\w$]+\])*/g) ?? []) {
    let [path, ...parts] = written.match(/\??\.[\w$]+|\[[\w$]+\]|[\w$]+/g);
    let value = find(path);
    if (value !== ABSENT && !own.has(path) && !isModule(value)) nearby.set(path, value);
    for (const part of value === ABSENT ? [] : parts) {
      const key = part[0] === "[" ? find(part.slice(1, -1)) : part.replace(/^\??\./, "");
      if (!["string", "number"].includes(typeof key) || (value = member(value, key)) === ABSENT) break;
      nearby.set((path += part), value);
    }
  }
  let found; // Most values are short, and a throw must be quick.
  const fieldsOf = (name) => (found ??= namedFields(callFrame, frame))(name);
  return { ...frame, locals: shown(own, fieldsOf), nearby: shown(nearby, fieldsOf) };
}

/** The user's frames, the first few with values. With `fromTop`, the innermost frame leads in any case. */
function describe(callFrames, fromTop) {
  const frames = [];
  let detailed = 0;
  for (const callFrame of callFrames.slice(0, MAX_FRAMES)) {
    const frame = named(callFrame);
    if (isUsers(callFrame) && frame.line && !isLibrary(frame.file)) {
      frames.push(detailed++ < MAX_DETAILED ? withValues(callFrame, frame) : frame);
    } else if (fromTop && callFrame === callFrames[0] && !frame.file?.startsWith(__dirname)) {
      frames.push(frame);
    }
  }
  return frames;
}

/** The user's frames in an error's `stack`. They have no values. */
function fromText(stack, isMapped = process.sourceMapsEnabled || Error.prepareStackTrace !== stockStackText) {
  const found = String(stack).matchAll(/^ +at (?:async )?(?:(.*?) \()?(.+?):(\d+):(\d+)\)?$/gm);
  return [...found].flatMap(([, name, url, line, column]) => {
    const file = pathOf(url);
    const script = isMapped ? undefined : byPath.get(file);
    const place = script?.original({ lineNumber: line - 1, columnNumber: column - 1 }) ?? {
      file,
      line: Number(line),
    };
    return isLibrary(file) || !place.line ? [] : { name: name ?? "<anonymous>", ...place, locals: [] };
  });
}

module.exports = { describe, fromText, isUsers, lineOf, named, shown, variables };
