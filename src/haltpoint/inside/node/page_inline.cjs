// Runs in js-debug's own process, and gives a script within HTML a source map to its file.
// js-debug takes a served document's lines for the file's, but a development server adds its own to the head.
"use strict";
const { createHash } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { pathToFileURL } = require("node:url");

const [MAX_FILES, OWN] = [300, /^inline:\/\/[\d-]+\//];
const SCRIPT = /(<script\b(?:"[^"]*"|'[^']*'|[^'">])*>)(.*?)<\/script/gis;
const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const HTML_PATTERN = /\.(\[hH\]\[tT\]\[mM\]|htm)/;

function encoded(number) {
  let text = "";
  for (let rest = number < 0 ? (-number << 1) | 1 : number << 1; !text || rest; rest >>= 5)
    text += DIGITS[(rest & 31) | (rest > 31 ? 32 : 0)];
  return text;
}

/** Leads each token of a script to its own place in a file, where the script starts at `line` and `column`. */
function mappings(code, line, column) {
  let [lastLine, lastColumn] = [0, 0];
  const ofLine = (text, number) => {
    let served = 0;
    return [...text.matchAll(/[\w$]+|\S/g)].map(({ index }) => {
      const [ownLine, ownColumn] = [line + number, index + (number ? 0 : column)];
      const segment = [index - served, 0, ownLine - lastLine, ownColumn - lastColumn];
      [served, lastLine, lastColumn] = [index, ownLine, ownColumn];
      return segment.map(encoded).join("");
    });
  };
  return code.split("\n").map(ofLine).join(";");
}

/** The scripts of a file that have the hash, which is how V8 tells their text. */
function* scriptsIn(file, hash) {
  const text = readFileSync(file, "utf8").replace(/\r\n?/g, "\n");
  for (const { 1: tag, 2: code, index } of text.matchAll(SCRIPT)) {
    if (createHash("sha256").update(code).digest("hex") !== hash) continue;
    const before = text.slice(0, index + tag.length).split("\n");
    yield { file, text, code, line: before.length - 1, column: before.at(-1).length };
  }
}

/** How many of the last parts of a file's path are those of the document's address. */
function likeness(file, url) {
  const [own, served] = [file.split(/[\\/]/), new URL(url).pathname.replace(/\/$/, "/index.html").split("/")];
  return own.reverse().findIndex((part, index) => part !== decodeURIComponent(served.at(-1 - index) ?? ""));
}

/** `files` gives the project's files, by name. */
module.exports = (files) => {
  const [replaced, tabs] = [new Set(), new Set()];
  let pausesScripts = false;
  const named = (pattern) => [...files()].filter(([name]) => pattern.test(name)).flatMap(([, paths]) => paths);
  const hasVite = () =>
    named(/^vite\.config\./).length || named(/^package\.json$/).some((each) => readFileSync(each, "utf8").includes('"vite"'));

  function map(script) {
    const found = named(/\.html?$/i).slice(0, MAX_FILES).flatMap((file) => [...scriptsIn(file, script.hash)]);
    // Of copies in one file, it is the last that a server's added lines could have moved to this place.
    const rank = (each) => likeness(each.file, script.url) * 1e6 + (each.line <= script.startLine ? each.line : -1);
    const [own] = found.sort((a, b) => rank(b) - rank(a));
    if (!own || (own.line === script.startLine && !hasVite())) return;
    const sources = { sources: [pathToFileURL(own.file).href], sourcesContent: [own.text], names: [] };
    const made = { version: 3, ...sources, mappings: mappings(own.code, own.line, own.column) };
    script.sourceMapURL = `data:application/json;base64,${Buffer.from(JSON.stringify(made)).toString("base64")}`;
    // js-debug keeps one map for each address, and drops the map of a script that it takes for a file with breakpoints.
    script.url = `inline://${script.startLine}-${script.startColumn}/${script.url}`;
  }

  return {
    received(message) {
      const script = message?.method === "Debugger.scriptParsed" && message.params;
      if (script && (script.startLine || script.startColumn) && !script.sourceMapURL && /^http/.test(script.url)) map(script);
      if ((message?.result || message?.error) && replaced.delete(message.id)) {
        delete message.error; // The pause had been asked for already.
        message.result = { breakpointId: `inline:${message.id}`, locations: [] };
      }
    },

    /** Under Vite, a document's line is another statement's. A pause before each script lets the map place it. */
    sent(message) {
      if (message?.method === "Page.waitForDebugger") {
        // Any pause during this wait leaves the tab frozen for good. The first tab is blank, or has long been running.
        const isHeld = tabs.size && !pausesScripts;
        tabs.add(message.sessionId);
        return isHeld ? message : { ...message, method: "Page.enable" };
      }
      if (message?.method === "Debugger.setBreakpointByUrl" && OWN.test(message.params.url))
        return { ...message, params: { ...message.params, url: message.params.url.replace(OWN, "") } };
      const isInHtml = message?.method === "Debugger.setBreakpointByUrl" && HTML_PATTERN.test(message.params.urlRegex);
      if (!isInHtml || !/^\(?http/.test(message.params.urlRegex) || !tabs.has(message.sessionId) || !hasVite()) return message;
      pausesScripts = true;
      replaced.add(message.id);
      const params = { instrumentation: "beforeScriptExecution" };
      return { ...message, method: "Debugger.setInstrumentationBreakpoint", params };
    },
  };
};
