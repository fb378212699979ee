// This thread's own inspector session. Every request is answered before `post` returns.
"use strict";
const { Session } = require("node:inspector");
const vm = require("node:vm");
const { guarded } = require("./channel.cjs");

/** An expression for `shared`, in any of the program's contexts. */
const SHARED = "globalThis[Symbol.for('haltpoint')]";
const shared = { take: (value) => void (taken = value) };
const session = new Session();
const contexts = [];
let taken;

function start() {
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
  session.connect();
  post("Debugger.enable", { maxScriptsCacheSize: 0 });
}

/** The result of a request; undefined if it has failed. */
function post(method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => (answer = error ? undefined : result));
  return answer;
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

module.exports = { SHARED, shared, start, post, on, valueOf, globals };
