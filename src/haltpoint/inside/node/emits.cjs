// Hears of the events of `process` with no listener that could be counted, and no frame under the program's own.
"use strict";

/**
 * `choose(event, listeners)` is called as each event is emitted, and gives the functions to call for it.
 * A wrapper of `emit` would be in every stack that a listener prints. So `emit` is given a stand-in for its
 * table of listeners, which puts the real table back when it is first read.
 */
function intercept(choose) {
  const get = (table, event) => {
    process._events = table;
    const own = [table[event] ?? []].flat();
    const chosen = choose(event, own);
    return chosen === own ? table[event] : chosen;
  };
  const value = new Proxy(process.emit, {
    get apply() {
      if (process._events) process._events = new Proxy(process._events, { get });
      return undefined; // With no trap, the call goes straight to `emit`.
    },
  });
  Object.defineProperty(process, "emit", { value, writable: true, configurable: true });
}

module.exports = { intercept };
