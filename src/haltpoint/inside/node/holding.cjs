// Keeps alive the promises that something waits for. One that can never settle is garbage, with all that awaits it.
"use strict";
const { promiseHooks } = require("node:v8");

// A hook slows every promise, so it is taken out after this many.
const [MAX_WATCHED, MAX_HELD] = [200_000, 5000];
const held = new Map();
let [watched, stop, atEmptying] = [0, undefined, []];

function start() {
  if (stop || globalThis.gc || !promiseHooks) return; // A program with `gc` tests what is collected.
  const init = (promise, awaited) => {
    if (++watched > MAX_WATCHED) stop();
    else if (awaited && held.size < MAX_HELD) held.set(promise, awaited);
  };
  stop = promiseHooks.createHook({ init, settled: (promise) => void held.delete(promise) });
}

module.exports = {
  start,
  hasHeldAll: () => Boolean(stop) && watched <= MAX_WATCHED && held.size < MAX_HELD,
  /** Call when the event loop has nothing left to run. */
  onEmptied: () => void (atEmptying = [...held.keys()]),
  /** Whether something may have waited since then. */
  isLeftWaiting: () => atEmptying.some((each) => held.has(each)),
};
