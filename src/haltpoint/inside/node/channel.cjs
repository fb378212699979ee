// The collector's link to the server: one file of JSON lines for each thread.
// A socket would not do, since Node cannot write to one while it exits or is paused.
"use strict";
const { existsSync, openSync, writeSync } = require("node:fs");
const { join } = require("node:path");
const { threadId } = require("node:worker_threads");

const { stringify } = JSON;
const clock = process.hrtime.bigint; // Tests replace it with a fake one.
let file, request;

function open(config, hello) {
  file = openSync(join(config.folder, `${process.pid}-${threadId}-${clock()}.jsonl`), "a");
  request = join(config.folder, "examine");
  send({ process_id: process.pid, parent_id: process.ppid, is_thread: threadId !== 0, ...hello });
}

function send(message) {
  try {
    writeSync(file, stringify(message) + "\n");
  } catch {
    // The program may have closed the file, and must not fail for that.
  }
}

/** A function that does the same as `work`, but never throws into the program. */
function guarded(work) {
  return function (...given) {
    try {
      return work.apply(this, given);
    } catch (error) {
      send({
        problem: `Some evidence from Node is missing: ${error?.stack?.split("\n", 2).join("") ?? error}`,
      });
    }
  };
}

module.exports = {
  open,
  send,
  guarded,
  isAskedToExamine: () => existsSync(request),
  milliseconds: () => Number(clock() / 1000n) / 1000,
};
