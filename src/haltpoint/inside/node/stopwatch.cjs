// How long the program has run between the pauses of a followed call.
"use strict";
const channel = require("./channel.cjs");

const LEAST_MILLISECONDS = 5; // A shorter run is mostly the cost of stepping.
let [total, resumedAt] = [0, Infinity];

module.exports = {
  notePause() {
    const ran = channel.milliseconds() - resumedAt;
    if (ran >= LEAST_MILLISECONDS) total += ran;
  },
  noteResume: () => (resumedAt = channel.milliseconds()),
  seconds: () => total / 1000,
  sendStep: (step) => channel.send({ step: { ...step, at: total / 1000 } }),
};
