// Reads and describes the program's values, without running a getter, a proxy's trap or `toString`.
// js-debug's hit recorder is given this file as text, so it may need only Node's own modules.
"use strict";
const { inspect, types } = require("node:util");

const ROOM = 400;
const STRING_CHARS = 2000; // The server masks secrets before it cuts.
const FLAGS = { global: "g", ignoreCase: "i", multiline: "m", dotAll: "s", unicode: "u", sticky: "y" };
const ABSENT = Symbol("absent");
const { getOwnPropertyDescriptor, getPrototypeOf, keys } = Object;
const isObject = (value) => (typeof value === "object" && value !== null) || typeof value === "function";
const TypedArray = getPrototypeOf(Uint8Array);
const getter = (owner, key) => getOwnPropertyDescriptor(owner, key)?.get;
const BUILT_IN_GETTERS = [
  [getter(Map.prototype, "size"), types.isMap, "size"],
  [getter(Set.prototype, "size"), types.isSet, "size"],
  [getter(TypedArray.prototype, "length"), types.isTypedArray, "length"],
];
/** `slotsOf` gives a value's internal slots, where an inspector is at hand. */
const engine = { slotsOf: () => ({}) };

/** A property that is stored, or built in like a Map's size; else ABSENT. */
function member(holder, key) {
  if (holder === null || holder === undefined || isObject(key)) return ABSENT;
  for (let each = Object(holder); each && !types.isProxy(each); each = getPrototypeOf(each)) {
    const found = getOwnPropertyDescriptor(each, key);
    if (found?.get) {
      const [read] = BUILT_IN_GETTERS.find(([, isKind, name]) => name === key && isKind(holder)) ?? [];
      const isStock = read && /native code/.test(Function.prototype.toString.call(found.get));
      return isStock ? read.call(holder) : ABSENT;
    }
    if (found) return found.value;
  }
  return ABSENT;
}

function className(value) {
  const name = member(member(getPrototypeOf(value), "constructor"), "name");
  return typeof name === "string" && name ? name : "Object";
}

/** `first` names the fields to put before the others. */
function preview(value, room = ROOM, outer = [], first = []) {
  if (!isObject(value)) return inspect(value, { maxStringLength: STRING_CHARS, breakLength: Infinity });
  if (types.isProxy(value)) {
    const target = engine.slotsOf(value)["[[Target]]"];
    return target ? `Proxy ${preview(target, room, outer)}` : "Proxy";
  }
  if (typeof value === "function") {
    const name = member(value, "name");
    return `[Function ${(typeof name === "string" && name) || "(anonymous)"}]`;
  }
  if (types.isNativeError(value)) return errorText(value);
  if (outer.includes(value)) return "[Circular]";
  const name = className(value);
  const inner = (each, left) => preview(each, left, [...outer, value]);
  const property = (key, left) =>
    ((found) => (found === ABSENT ? "[Getter]" : inner(found, left)))(member(value, key));
  const list = (open, items, show, close) => {
    const parts = [];
    let left = outer.length > 3 ? 0 : room;
    for (const item of items) {
      parts.push(left > 0 ? show(item, left / 2) : "…");
      if (left <= 0) break;
      left -= parts.at(-1).length + 2;
    }
    return open + parts.join(", ") + close;
  };
  if (Array.isArray(value)) {
    const item = (index, left) => (Object.hasOwn(value, index) ? property(index, left) : "<empty>");
    return list(value.length > 5 ? `(${value.length}) [` : "[", Array.prototype.keys.call(value), item, "]");
  }
  if (types.isMap(value)) {
    const entry = ([key, item], left) => `${inner(key, left)} => ${inner(item, left)}`;
    return list(`${name}(${sizeOf(value)}) {`, Map.prototype.entries.call(value), entry, "}");
  }
  if (types.isSet(value))
    return list(`${name}(${sizeOf(value)}) {`, Set.prototype.values.call(value), inner, "}");
  if (types.isTypedArray(value)) {
    const size = getter(TypedArray.prototype, "length").call(value);
    return list(`${name}(${size}) [`, TypedArray.prototype.values.call(value), inner, "]");
  }
  if (types.isPromise(value)) {
    const { "[[PromiseState]]": state, "[[PromiseResult]]": result } = engine.slotsOf(value);
    const text =
      state === "pending"
        ? "<pending>"
        : `${state === "rejected" ? "<rejected> " : ""}${inner(result, room)}`;
    return state ? `${name} { ${text} }` : name;
  }
  const text = builtIn(value);
  if (text) return text;
  const mark = member(value, "$$typeof");
  if (typeof mark === "symbol" && /^react\.(transitional\.)?element$/.test(mark.description)) {
    // Its other fields lead to React's whole tree.
    const type = member(value, "type");
    const tag = [type, member(type, "displayName"), member(type, "name")].find((e) => e && typeof e === "string");
    return `<${tag ?? "…"} ${inner(member(value, "props"), room)}>`;
  }
  const pair = (key, left) => `${/^[\w$]+$/.test(key) ? key : inspect(key)}: ${property(key, left)}`;
  const own = keys(value);
  const ordered = first.length ? new Set([...first.filter((key) => own.includes(key)), ...own]) : own;
  return list(name === "Object" ? "{" : `${name} {`, ordered, pair, "}");
}

/** The text of a date, a pattern, a boxed primitive or a URL. `inspect` would read a subclass's getters. */
function builtIn(value) {
  if (types.isDate(value)) return inspect(new Date(Date.prototype.getTime.call(value)));
  if (types.isRegExp(value)) {
    const flags = Object.entries(FLAGS).filter(([name]) => getter(RegExp.prototype, name).call(value));
    return `/${getter(RegExp.prototype, "source").call(value)}/${flags.map(([, letter]) => letter).join("")}`;
  }
  const box = [Number, String, Boolean, BigInt, Symbol].find(({ name }) => types[`is${name}Object`](value));
  if (box) return `[${box.name}: ${preview(box.prototype.valueOf.call(value))}]`;
  try {
    return getPrototypeOf(value) === URL.prototype && `URL ${inspect(URL.prototype.toString.call(value))}`;
  } catch {
    return undefined; // It only has a URL's prototype.
  }
}

/** An error's stack, unless the program has put a getter of its own there. */
function stackOf(error) {
  // `Error.captureStackTrace` gives any object the same getter, as it does chai 4's errors.
  const own = isObject(error) && !types.isProxy(error) && getter(error, "stack");
  const stack =
    own && /native code/.test(Function.prototype.toString.call(own))
      ? own.call(error)
      : member(error, "stack");
  return typeof stack === "string" ? stack : undefined;
}

function sizeOf(value) {
  if (typeof value === "string" || (!types.isProxy(value) && Array.isArray(value))) return value.length;
  const kind = types.isMap(value) ? Map : types.isSet(value) ? Set : null;
  return kind && getOwnPropertyDescriptor(kind.prototype, "size").get.call(value);
}

/** What was thrown, which need be no Error, as `Name: message`. */
function errorText(error) {
  if (types.isProxy(error)) return preview(error);
  const [name, message] = ["name", "message"].map((key) => member(error, key));
  if (typeof message !== "string") return types.isNativeError(error) ? className(error) : preview(error);
  const kind =
    typeof name === "string" && name !== "Error" ? name : className(error).replace(/^Object$/, "Error");
  return message ? `${kind}: ${message}` : kind;
}

/** A value as a trace counts it: a number, or its type, its text and its size. */
function counted(value) {
  if (Number.isFinite(value)) return value;
  const type =
    value === null ? "null" : isObject(value) && !types.isProxy(value) ? className(value) : typeof value;
  return [type, preview(value), sizeOf(value)];
}

module.exports = { ABSENT, counted, engine, errorText, isObject, member, preview, stackOf };
