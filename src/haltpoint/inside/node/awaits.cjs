// Describes the pending awaits in the user's code, and the promises that were rejected there.
"use strict";
const { writeFileSync } = require("node:fs");
const { basename } = require("node:path");
const { types } = require("node:util");
const { getHeapStatistics } = require("node:v8");
const frames = require("./frames.cjs");
const { suspendedCalls } = require("./heap.cjs");
const inspecting = require("./inspecting.cjs");
const { Script, byId } = require("./scripts.cjs");
const { engine, errorText, stackOf } = require("./values.cjs");

const { post, valueOf } = inspecting;
// A snapshot takes about 40 ms a megabyte, and V8 walks the whole heap again for each call that is read.
const [MAX_MEGABYTES, MAX_READ, MAX_ALIKE, MAX_STACKS, MAX_DEPTH] = [48, 16, 4, 5, 4];
const [MAX_PROMISES, MAX_REJECTED] = [500, 3];

const properties = (objectId) => post("Runtime.getProperties", { objectId, ownProperties: true }) ?? {};

/** A suspended call as a frame with its values. Undefined for a generator that waits only to be asked. */
function frameOf({ id }, notes) {
  const object = post("HeapProfiler.getObjectByHeapObjectId", { objectId: id })?.result;
  if (!object) return void notes.add("V8 would not show some suspended calls.");
  const listed = properties(object.objectId).internalProperties ?? [];
  const slots = Object.fromEntries(listed.map((each) => [each.name, each.value]));
  if (slots["[[GeneratorState]]"]?.value !== "suspended" || !slots["[[Scopes]]"]) return undefined;
  const called = valueOf(slots["[[GeneratorFunction]]"]);
  const scopeChain = properties(slots["[[Scopes]]"].objectId)
    .result.filter((each) => /^\d+$/.test(each.name))
    .map(({ value }) => ({ type: value.description.split(" ")[0].toLowerCase(), object: value }))
    .filter(({ type }) => type !== "global")
    .map(({ type, object }) => ({ type, values: valueOf(object)?.object }));
  const callFrame = {
    functionName: Object.getOwnPropertyDescriptor(called ?? {}, "name")?.value,
    location: slots["[[GeneratorLocation]]"].value,
    this: slots["[[GeneratorReceiver]]"],
    scopeChain,
  };
  const [frame] = frames.describe([callFrame], false);
  const isPlainlyAsync = types.isAsyncFunction(called) && !types.isGeneratorFunction(called);
  // An async generator may be at a `yield`, and a module's own code is no async function.
  return frame && (isPlainlyAsync || /\bawait\b/.test(frames.lineOf(frame))) ? frame : undefined;
}

/** The chains of awaits, each from its innermost call outwards. */
function pendingStacks(notes) {
  const calls = suspendedCalls((scriptId) => byId.get(scriptId)?.isUsers);
  const callers = new Set(calls.map((each) => each.caller));
  const innermost = calls.filter((each) => !callers.has(each));
  const [read, tried, stacks] = [new Map(), new Map(), new Map()];
  const frame = (call) => (read.has(call) ? read : read.set(call, frameOf(call, notes))).get(call);
  let unread = 0;
  for (const call of innermost.length ? innermost : calls.slice(0, 1)) {
    tried.set(call.place, (tried.get(call.place) ?? 0) + 1);
    if (tried.get(call.place) > MAX_ALIKE || read.size >= MAX_READ || stacks.size >= MAX_STACKS) {
      unread++;
      continue;
    }
    const chain = new Set();
    for (let each = call; each && !chain.has(each) && chain.size < MAX_DEPTH; each = each.caller) chain.add(each);
    const shown = [...chain].map(frame).filter(Boolean);
    const key = shown.map((each) => `${each.file}:${each.line}`).join();
    if (stacks.has(key)) stacks.get(key).more++;
    else if (shown.length) stacks.set(key, { frames: shown, more: 0 });
  }
  if (unread && stacks.size) notes.add(`${unread} more suspended calls were not read.`);
  return [...stacks.values()].map(({ frames: shown, more }) => {
    const [{ name, file, line }] = shown;
    const alike = more ? ` (and ${more} more like it)` : "";
    return { title: `${name} was still awaiting at ${basename(file)}:${line}${alike}`, frames: shown };
  });
}

const fromStack = (error) => ({ title: errorText(error), frames: frames.fromText(stackOf(error)) });

/** Those that the program still has, if their errors came from the user's code. */
function rejected(describe) {
  const prototypeObjectId = post("Runtime.evaluate", { expression: "Promise.prototype" })?.result.objectId;
  const found = post("Runtime.queryObjects", { prototypeObjectId })?.objects;
  const promises = ((found && valueOf(found)) ?? []).slice(-MAX_PROMISES).filter(types.isPromise);
  const slots = promises.map(engine.slotsOf).filter((each) => each["[[PromiseState]]"] === "rejected");
  const described = [...new Set(slots.map((each) => each["[[PromiseResult]]"]))].map((each) => describe(each));
  const distinct = new Map(described.filter((each) => each.frames.length).map((each) => [each.title, each]));
  return [...distinct.values()].slice(0, MAX_REJECTED).map((each) => ({
    title: `a promise was rejected with ${each.title}`,
    frames: each.frames.slice(0, 2),
  }));
}

/** The message that `evidence/awaits.py` reads. `describe` gives an error's title and frames. */
function examine(hasHeldAll, describe = fromStack) {
  const megabytes = Math.round(getHeapStatistics().used_heap_size / 2 ** 20);
  if (megabytes > MAX_MEGABYTES)
    return { notes: [`Pending awaits were not read: V8 shows them only in a copy of its heap, of ${megabytes} MB.`] };
  const notes = new Set();
  const pending = pendingStacks(notes);
  if (!hasHeldAll) notes.add("An await whose promise nothing can settle may be missing: V8 discards those.");
  return { pending, rejected: rejected(describe), notes: [...notes] };
}

/** The same for a process with no collector, written to a file. */
function write(path, hasHeldAll) {
  const onScript = (parsed) => parsed.url && new Script(parsed);
  writeFileSync(path, JSON.stringify(inspecting.briefly(onScript, () => examine(hasHeldAll))));
}

module.exports = { examine, write };
