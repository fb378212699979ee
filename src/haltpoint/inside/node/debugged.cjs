// Runs in each Node process under js-debug, after js-debug's own loader.
"use strict";
const { forgetModules, hide } = require("./environment.cjs");

// Only a debugger hears this console. `adapters/js_debug.py` reads the line.
hide((text) => require("node:inspector").console.debug(`haltpoint unseen: ${text}`));
forgetModules();
