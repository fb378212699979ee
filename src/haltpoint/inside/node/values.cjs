// Reads and describes the program's values, without running a getter, a proxy's trap or `toString`.
"use strict";
const { inspect, types } = require("node:util");

const ROOM = 400;
const STRING_CHARS = 2000; // The server masks secrets before it cuts.
const ABSENT = Symbol("absent");
const { getOwnPropertyDescriptor, getPrototypeOf, keys } = Object;
const isObject = (value) => (typeof value === "object" && value !== null) || typeof value === "function";

/** A property that is stored, or built in like a Map's size; else ABSENT. */
function member(holder, key) {
  if (holder === null || holder === undefined) return ABSENT;
  for (let each = Object(holder); each && !types.isProxy(each); each = getPrototypeOf(each)) {
    const found = getOwnPropertyDescriptor(each, key);
    if (found?.get)
      return ["size", "length"].includes(key) && /native code/.test(found.get) ? holder[key] : ABSENT;
    if (found) return found.value;
  }
  return ABSENT;
}

function className(value) {
  const name = member(member(getPrototypeOf(value), "constructor"), "name");
  return typeof name === "string" && name ? name : "Object";
}

function preview(value, room = ROOM, outer = []) {
  if (typeof value === "function") return `[Function ${member(value, "name") || "(anonymous)"}]`;
  if (!isObject(value)) return inspect(value, { maxStringLength: STRING_CHARS, breakLength: Infinity });
  if (types.isProxy(value)) return `Proxy ${builtIn(value)}`;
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
    const item = (index, left) => (index in value ? property(index, left) : "<empty>");
    return list(value.length > 5 ? `(${value.length}) [` : "[", Array.prototype.keys.call(value), item, "]");
  }
  if (types.isMap(value)) {
    const entry = ([key, item], left) => `${inner(key, left)} => ${inner(item, left)}`;
    return list(`${name}(${sizeOf(value)}) {`, Map.prototype.entries.call(value), entry, "}");
  }
  if (types.isSet(value))
    return list(`${name}(${sizeOf(value)}) {`, Set.prototype.values.call(value), inner, "}");
  const kinds = [
    types.isDate,
    types.isRegExp,
    types.isPromise,
    types.isArrayBufferView,
    types.isBoxedPrimitive,
  ];
  if (kinds.some((is) => is(value))) return builtIn(value);
  if (value instanceof URL) return `URL ${inspect(URL.prototype.toString.call(value))}`;
  const pair = (key, left) => `${/^[\w$]+$/.test(key) ? key : inspect(key)}: ${property(key, left)}`;
  return list(name === "Object" ? "{" : `${name} {`, keys(value), pair, "}");
}

function builtIn(value) {
  const style = { depth: 1, breakLength: Infinity, compact: true, customInspect: false, maxArrayLength: 20 };
  return inspect(value, style)
    .replace(/\n +at .*/g, "")
    .slice(0, STRING_CHARS);
}

function sizeOf(value) {
  if (typeof value === "string" || (!types.isProxy(value) && Array.isArray(value))) return value.length;
  const kind = types.isMap(value) ? Map : types.isSet(value) ? Set : null;
  return kind && getOwnPropertyDescriptor(kind.prototype, "size").get.call(value);
}

/** What was thrown, which need be no Error, as `Name: message`. */
function errorText(error) {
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

module.exports = { ABSENT, counted, errorText, isObject, member, preview };
