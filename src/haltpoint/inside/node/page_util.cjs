// What `values.cjs` needs of Node's `util`, for a page. It is given to the page as text.
"use strict";
const { getOwnPropertyDescriptor, getPrototypeOf } = Object;
const getter = (owner, key) => getOwnPropertyDescriptor(owner, key).get;
const tagOfTyped = getter(getPrototypeOf(Uint8Array.prototype), Symbol.toStringTag);

/** `watch.js` knows the proxies that were made since it ran. `looksLikeProxy` is `page_is_proxy.cjs`. */
const targetOf = (value) => globalThis[Symbol.for("haltpoint.page")]?.targetOf(value);
const answers = new WeakMap();
function isProxy(value) {
  if (Object(value) !== value) return false;
  if (!answers.has(value)) answers.set(value, Boolean(targetOf(value)) || looksLikeProxy(value));
  return answers.get(value);
}

function inherits(value, kind) {
  if (Object(value) !== value) return false;
  for (let each = value; each && !isProxy(each); ) if ((each = getPrototypeOf(each)) === kind.prototype) return true;
  return false;
}

/** A built-in method throws for anything but its own kind. */
const having = (kind, method) => (value) => {
  try {
    return inherits(value, kind) && (method.call(value), true);
  } catch {
    return false;
  }
};

const types = {
  isMap: having(Map, getter(Map.prototype, "size")),
  isSet: having(Set, getter(Set.prototype, "size")),
  isDate: having(Date, Date.prototype.getTime),
  isRegExp: having(RegExp, getter(RegExp.prototype, "source")),
  isTypedArray: (value) => tagOfTyped.call(value) !== undefined,
  isPromise: (value) => inherits(value, Promise),
  isNativeError: (value) => inherits(value, Error),
  isProxy,
};
for (const box of [Number, String, Boolean, BigInt, Symbol])
  types[`is${box.name}Object`] = having(box, box.prototype.valueOf);

/** Of a primitive or a date. */
function inspect(value, { maxStringLength = Infinity } = {}) {
  if (typeof value === "object" && value) return value.toJSON() ?? "Invalid Date";
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "string") return Object.is(value, -0) ? "-0" : String(value);
  const quoted = JSON.stringify(value.slice(0, maxStringLength));
  const text = quoted.includes("'") ? quoted : `'${quoted.slice(1, -1).replaceAll('\\"', '"')}'`;
  return value.length > maxStringLength ? `${text}... ${value.length - maxStringLength} more characters` : text;
}

module.exports = { inspect, targetOf, types };
