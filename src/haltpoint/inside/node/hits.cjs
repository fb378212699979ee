// Sends the values at each pass of a traced line. They are read by a breakpoint's condition, with no pause.
"use strict";
const { guarded, send } = require("./channel.cjs");
const { unseen } = require("./copies.cjs");
const frames = require("./frames.cjs");
const { SHARED, on, post, shared } = require("./inspecting.cjs");
const { ABSENT, counted, errorText, member } = require("./values.cjs");

const MAX_NAMES = 10;
const sites = [];
let broken;

/** What an expression gives, or as a string what it has thrown. */
function attempt(read) {
  try {
    return read();
  } catch (error) {
    return errorText(error).slice(0, 200);
  }
}

/** Code for a list that `follow` takes: the path's first name, and then its keys. */
function pathCode([first, ...parts]) {
  const keys = parts.map((each) =>
    each[0] === "[" ? each.slice(1, -1) : JSON.stringify(each.replace(/^\??\./, "")),
  );
  return `[${[first, ...keys].join(", ")}]`;
}

function follow([first, ...keys]) {
  const value = keys.reduce((holder, key) => (holder === ABSENT ? holder : member(holder, key)), first);
  if (value === ABSENT) throw new TypeError("it is not there, or has a getter");
  return value;
}

/** Of the paths that a line uses, as much of each as leads to a value. */
function chooseNames(site, readers) {
  const chosen = new Map();
  site.place.paths.forEach((path, index) => {
    for (let size = path.length; size > 0; size--) {
      const read = (all) => follow(all[index]().slice(0, size));
      if (attempt(() => typeof read(readers) !== "function") === true)
        return void chosen.set(path.slice(0, size).join(""), read);
    }
  });
  return [...chosen].slice(0, MAX_NAMES);
}

/** True for the first pass that breaks `expect`, which then pauses. */
function onPass(number, when, expect, ...readers) {
  const site = sites[number];
  if (!site.names) {
    const { expressions } = site.question;
    site.names = expressions.length
      ? expressions.map((name, index) => [name, (all) => all[index]()])
      : chooseNames(site, readers);
    send({ site: { ...site.facts, names: site.names.map(([name]) => name) } });
  }
  const admitted = attempt(() => Boolean(when()));
  const held = admitted === true && attempt(() => Boolean(expect()));
  const values = admitted === true ? site.names.map(([, read]) => attempt(() => counted(read(readers)))) : [];
  send({ hit: [number, admitted, held, ...values] });
  if (admitted !== true || held === true || site.hasBroken) return false;
  [site.hasBroken, broken] = [true, number];
  return true;
}

function watch(script, question, place) {
  const location = script.generated(place.file, place.line, place.column);
  const number = sites.length;
  const spelled = (code) => new Map(place.spellings).get(code) ?? code;
  const when = [place.condition, question.when]
    .filter(Boolean)
    .map((each) => `(${spelled(each)}\n)`)
    .join(" && ");
  const read = question.expressions.length ? question.expressions : place.paths.map(pathCode);
  const codes = [when || "true", question.expect ?? "true", ...read].map((each) => `() => (${spelled(each)}\n)`);
  const condition = `${SHARED}.onPass(${number}, ${codes.join(", ")})`;
  const set = location && post("Debugger.setBreakpoint", { location, condition });
  if (!set)
    return unseen(`V8 took no breakpoint for line ${place.line} in ${script.url || "evaluated code"}`);
  const line = script.original(set.actualLocation).line ?? place.line;
  const facts = { number, index: place.index, file: place.file, line, function: place.function };
  sites.push({ question, place, facts });
  send({ site: facts });
}

/** Returns the function that must be given each script as it is loaded. */
function install(question) {
  shared.onPass = guarded(onPass);
  on("Debugger.paused", ({ callFrames, hitBreakpoints }) => {
    if (broken !== undefined && hitBreakpoints?.length)
      send({ broken: { number: broken, frames: frames.describe(callFrames, true) } });
    broken = undefined;
  });
  return (script) => {
    for (const place of question.places) {
      if ((script.isUsers || script.path === place.file) && script.holds(place.file))
        watch(script, question, place);
    }
  };
}

module.exports = { install };
