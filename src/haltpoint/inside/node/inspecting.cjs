// This thread's own inspector session. Every request is answered before `post` returns.
"use strict";
const { Session } = require("node:inspector");
const vm = require("node:vm");
const { guarded } = require("./channel.cjs");
const { engine } = require("./values.cjs");

/** An expression for `shared`, in any of the program's contexts. */
const SHARED = "globalThis[Symbol.for('haltpoint')]";
let shared = { take: (value) => void (taken = value) };
const session = new Session();
const contexts = [];
let taken;
let posting = 0;

function start(isTracing) {
  const share = (global) =>
    Object.defineProperty(global, Symbol.for("haltpoint"), { value: shared, configurable: true });
  const { createContext } = vm;
  share(globalThis);
  // jest and jsdom run the tests in contexts of their own.
  vm.createContext = function (...given) {
    const context = share(createContext.apply(this, given));
    contexts.push(new WeakRef(context));
    return context;
  };
  // `runInNewContext` makes its context by itself. A breakpoint's condition there would not find `shared`.
  if (isTracing) {
    const apply = (run, script, given) => {
      if (Object.isExtensible(given[0])) share(given[0]);
      return Reflect.apply(run, script, given);
    };
    vm.Script.prototype.runInContext = new Proxy(vm.Script.prototype.runInContext, { apply });
  }
  engine.slotsOf = slotsOf;
  session.connect();
  post("Debugger.enable", { maxScriptsCacheSize: 0 });
}

/** What `work` gives, in a process with no collector. Nothing of ours stays. */
function briefly(onScript, work) {
  const key = Symbol.for("haltpoint");
  const isFree = !(key in globalThis); // Otherwise it is js-debug's hit recorder.
  if (isFree) Object.defineProperty(globalThis, key, { value: shared, configurable: true });
  else shared = Object.assign(globalThis[key], shared);
  engine.slotsOf = slotsOf;
  session.on("Debugger.scriptParsed", ({ params }) => onScript(params));
  session.connect();
  try {
    post("Debugger.enable", { maxScriptsCacheSize: 0 });
    return work();
  } finally {
    session.disconnect();
    if (isFree) delete globalThis[key];
  }
}

/** The result of a request; undefined if it has failed. */
function post(method, parameters) {
  let answer;
  posting++;
  try {
    session.post(method, parameters, (error, result) => (answer = error ? undefined : result));
  } finally {
    posting--;
  }
  return answer;
}

/** What only V8 knows of a value, such as a proxy's [[Target]]. */
function slotsOf(value) {
  const objectGroup = "haltpoint";
  shared.given = value;
  const objectId = post("Runtime.evaluate", { expression: `${SHARED}.given`, objectGroup })?.result.objectId;
  shared.given = undefined;
  const slots = post("Runtime.getProperties", { objectId, ownProperties: true })?.internalProperties ?? [];
  const found = Object.fromEntries(slots.map((each) => [each.name, valueOf(each.value)]));
  post("Runtime.releaseObjectGroup", { objectGroup });
  return found;
}

/** The program's own value behind one of the inspector's descriptions. */
function valueOf(remote) {
  if (remote.objectId) {
    taken = undefined;
    const functionDeclaration = `function () { "use strict"; ${SHARED}?.take(this) }`;
    post("Runtime.callFunctionOn", { objectId: remote.objectId, functionDeclaration, silent: true });
    const value = taken;
    taken = undefined;
    return value;
  }
  if (remote.type === "bigint") return BigInt(remote.unserializableValue.slice(0, -1));
  return remote.unserializableValue ? Number(remote.unserializableValue) : remote.value;
}

const on = (event, listener) =>
  session.on(
    event,
    guarded(({ params }) => listener(params)),
  );

/** The global objects of this thread, the latest first. */
const globals = () =>
  [
    ...contexts
      .slice(-2)
      .reverse()
      .map((each) => each.deref()),
    globalThis,
  ].filter(Boolean);

module.exports = { SHARED, shared, start, briefly, post, on, valueOf, globals, isPosting: () => posting > 0 };
