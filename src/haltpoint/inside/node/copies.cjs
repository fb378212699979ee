// Finds a traced file's code where it runs under another name: in `eval`, in `vm`, in a bundle or in a copy.
"use strict";
const { readFileSync } = require("node:fs");
const { basename, parse, relative } = require("node:path");
const { send } = require("./channel.cjs");
const { post } = require("./inspecting.cjs");

const LEAST_CHARS = 10;
const told = new Set();

const squeezed = (text) => text.replace(/[\s;]+/g, "").replace(/['`]/g, '"');
const plain = (text) => text.replace(/^\uFEFF/, "");

function unseen(text) {
  if (!told.has(text)) send({ unseen: { kind: "code", text } });
  told.add(text);
}

const isBundle = (source) =>
  /__webpack_require__|__commonJS|__toESM/.test(source) ||
  source.split("\n").some((line) => line.length > 1000);

/** Returns the function that must be given each script, before any breakpoint is set in it. */
function install(places) {
  const traced = places.flatMap(({ file, line }) => {
    try {
      const text = plain(readFileSync(file, "utf8"));
      return { file, line, text, code: squeezed(text.split("\n")[line - 1] ?? "") };
    } catch {
      return [];
    }
  });
  return (script) => {
    const isNamesake = ({ file }) => script.path && parse(script.path).name === parse(file).name;
    const isInstalled = script.path && !script.isUsers;
    if (script.url.startsWith("node:") || (isInstalled && !traced.some(isNamesake)) || script.map) return;
    const source = plain(post("Debugger.getScriptSource", { scriptId: script.id })?.scriptSource ?? "");
    const [code, name] = [squeezed(source), script.path ? relative(process.cwd(), script.path) : undefined];
    for (const place of traced) {
      const where = `${basename(place.file)}:${place.line}`;
      if (script.path === place.file) {
        // Node blanks TypeScript's types, and keeps every position.
        const line = squeezed(source.split("\n")[place.line - 1] ?? "");
        if (!line.includes(place.code) && source.split("\n").length !== place.text.split("\n").length)
          unseen(`${name} was changed as it was loaded, with no source map, so its lines may be others`);
      } else if (!script.path && source === place.text) {
        script.adopt(place.file);
      } else if (
        place.code.length >= LEAST_CHARS &&
        code.includes(place.code) &&
        isCopy(script, place, code)
      ) {
        unseen(`${name ?? "code given to eval or vm"} has the text of ${where}, and no source map`);
      } else if (
        script.isUsers &&
        ((isNamesake(place) && !/\.[cm]?js$/.test(place.file)) || isBundle(source))
      ) {
        unseen(`${name} may be built from ${basename(place.file)}, and has no source map`);
      }
    }
  };
}

/** Two files may share a line by chance. A copy has much of the rest too. */
function isCopy(script, place, code) {
  const lines = place.text
    .split("\n")
    .map(squeezed)
    .filter((line) => line.length >= LEAST_CHARS);
  return !script.path || 2 * lines.filter((line) => code.includes(line)).length > lines.length;
}

module.exports = { install, unseen };
