// Runs in js-debug's own process, and keeps it from running the program's code to describe a value.
// js-debug 1.112 sends a function that calls `toString` and `util.inspect.custom`, and reads every getter. It does so
// for the `this` of each frame too, which no setting turns off. Ours is sent instead. It gives a text only where V8's own
// preview would leave something out.
"use strict";
const { readFileSync } = require("node:fs");

const PAGE_ROOT = process.env._HALTPOINT_PAGE_ROOT;
delete process.env._HALTPOINT_PAGE_ROOT;
if (PAGE_ROOT) require("./page_maps.cjs")(PAGE_ROOT);
const IN_PAGE = PAGE_ROOT && readFileSync(`${__dirname}/page_previews.cjs`, "utf8");
const IS_PROXY = PAGE_ROOT && readFileSync(`${__dirname}/page_is_proxy.cjs`, "utf8");

const { parse, stringify } = JSON;
const VALUES = readFileSync(`${__dirname}/values.cjs`, "utf8");

/** Runs in the program, as text. It gives the text of `holder`, or with `ofMembers` those of its members. */
function describe(holder, ofMembers, define) {
  const [MAX_MEMBERS, V8_MEMBERS, V8_CHARS, MEMBER_ROOM, OWN_ROOM] = [200, 5, 100, 400, 2000];
  const load = (name) => process.getBuiltinModule?.(name) ?? process.mainModule.require(name);
  const [{ types }, module] = [load("util"), {}];
  define(load, module);
  const { member, preview } = module.exports;
  const isSpecial = [types.isProxy, types.isNativeError, types.isPromise, types.isModuleNamespaceObject, ArrayBuffer.isView];
  const isPlain = (value) =>
    typeof value === "object" && value !== null && value !== globalThis && !isSpecial.some((is) => is(value));
  const keysOf = (value) =>
    Array.isArray(value)
      ? Array.from({ length: Math.min(value.length, MAX_MEMBERS) }, (_, index) => index)
      : Object.keys(value).slice(0, MAX_MEMBERS);
  const isCut = (item) => isPlain(item) || (typeof item === "string" && item.length > V8_CHARS);
  const firstValues = (kind, value) => {
    const iterator = kind.prototype.values.call(value);
    return Array.from({ length: V8_MEMBERS }, () => iterator.next().value);
  };
  const textOf = (value, room) => {
    if (!isPlain(value)) return undefined;
    const [kind, isArray] = [types.isMap(value) ? Map : types.isSet(value) && Set, Array.isArray(value)];
    const items = kind ? firstValues(kind, value) : keysOf(value).map((key) => member(value, key));
    if (!items.some(isCut) && (isArray || items.length <= V8_MEMBERS)) return undefined;
    const text = preview(value, room);
    return isArray && text[0] === "[" ? `(${value.length}) ${text}` : text;
  };
  if (!ofMembers) return textOf(holder, OWN_ROOM);
  const out = {};
  for (const key of isPlain(holder) ? keysOf(holder) : []) {
    try {
      const text = textOf(member(holder, key), MEMBER_ROOM);
      if (text) out[key] = text;
    } catch {
      // Its declaration has yet to run.
    }
  }
  return { out, customProps: false };
}

const describing = (ofMembers) =>
  IN_PAGE
    ? `function () { "use strict"; try { return (${IN_PAGE})(this, ${ofMembers}, ${IS_PROXY}) } catch {} }`
    : `function () { "use strict"; try { return (${describe})(this, ${ofMembers}, (require, module) => {${VALUES}}) } catch {} }`;

/** Runs in the program, as text. js-debug shows the result as a literal, so nothing in it may need escaping. */
function describeThrown(thrown, define) {
  const [load, module] = [(name) => process.getBuiltinModule?.(name) ?? process.mainModule.require(name), {}];
  define(load, module);
  const text = module.exports.errorText(thrown).slice(0, 4000);
  return `thrown=${text.replace(/[%'"`\\\x00-\x1f]/g, (each) => `%${each.charCodeAt(0).toString(16).padStart(2, "0")}`)}`;
}

// js-debug has no way to reach a thrown object, so its id is kept here, by the top frame of the latest stops.
const MAX_THROWN = 100;
const thrownAt = new Map();

JSON.parse = function (...given) {
  const message = parse(...given);
  if (!PAGE_ROOT && message?.method === "Debugger.paused") {
    const frame = message.params?.callFrames?.[0]?.callFrameId;
    thrownAt.delete(frame);
    if (message.params?.data?.objectId) thrownAt.set(frame, message.params.data.objectId);
    if (thrownAt.size > MAX_THROWN) thrownAt.delete(thrownAt.keys().next().value);
  }
  return message;
};

JSON.stringify = function (message, ...rest) {
  const asksForThrown =
    message?.method === "Debugger.evaluateOnCallFrame" && message.params?.expression?.includes("<<haltpoint thrown>>");
  if (asksForThrown && thrownAt.has(message.params.callFrameId)) {
    const functionDeclaration = `function () { "use strict"; return (${describeThrown})(this, (require, module) => {${VALUES}}) }`;
    const params = { objectId: thrownAt.get(message.params.callFrameId), functionDeclaration, silent: true };
    return stringify({ ...message, method: "Runtime.callFunctionOn", params }, ...rest);
  }
  const isDescribing =
    message?.method === "Runtime.callFunctionOn" &&
    message.params?.functionDeclaration?.includes("<<default preview>>");
  if (!isDescribing) return stringify(message, ...rest);
  const functionDeclaration = describing(message.params.functionDeclaration.includes("Object.keys(this)"));
  // Ours only reads, but V8 takes any call into Node, or a stack trace, for a side effect.
  const params = { ...message.params, functionDeclaration, throwOnSideEffect: false, silent: true };
  return stringify({ ...message, params }, ...rest);
};

// js-debug builds the program's variables from its own.
const own = process.env.NODE_OPTIONS.replace(/^--require ("[^"]*in_js_debug\.cjs") ?/, "");
if (own) process.env.NODE_OPTIONS = own;
else delete process.env.NODE_OPTIONS;
