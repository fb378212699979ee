// What `values.cjs` needs of Node's `util`, for a page. It is given to the page as text.
"use strict";
const { getOwnPropertyDescriptor, getPrototypeOf } = Object;
const getter = (owner, key) => getOwnPropertyDescriptor(owner, key).get;
const tagOfTyped = getter(getPrototypeOf(Uint8Array.prototype), Symbol.toStringTag);

function inherits(value, kind) {
  if (Object(value) !== value) return false;
  return Object.prototype.isPrototypeOf.call(kind.prototype, value);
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
  // A page can tell a proxy only where it stands for a built-in, which would otherwise look empty.
  isProxy: (value) => [Map, Set, Date].some((kind) => inherits(value, kind) && !types[`is${kind.name}`](value)),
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

module.exports = { inspect, types };
