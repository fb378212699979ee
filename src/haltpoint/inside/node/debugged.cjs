// Runs in each Node process under js-debug, after js-debug's own loader.
"use strict";
const { isMainThread } = require("node:worker_threads");
const { forgetModules, hide } = require("./environment.cjs");

/** Writes the pending awaits to a file if the event loop empties, or when `adapters/js_connection.py` asks. */
function watchAwaits(pathAtExit) {
  const holding = require("./holding.cjs");
  const write = (path) => {
    try {
      require("./awaits.cjs").write(path, holding.hasHeldAll());
    } catch {
      // The program must not fail for that. No file means no evidence.
    }
    forgetModules();
  };
  Object.defineProperty(require("node:inspector"), Symbol.for("haltpoint"), { value: write });
  require("./emits.cjs").intercept((event, listeners) => {
    if (event === "beforeExit") holding.onEmptied();
    if (event === "exit" && holding.isLeftWaiting()) write(pathAtExit);
    return listeners;
  });
  holding.start();
}

const awaitsPath = process.env._HALTPOINT_AWAITS;
delete process.env._HALTPOINT_AWAITS;
if (awaitsPath && isMainThread) watchAwaits(awaitsPath);
// Only a debugger hears this console. `adapters/js_connection.py` reads the line.
hide((text) => require("node:inspector").console.debug(`haltpoint unseen: ${text}`));
forgetModules();
