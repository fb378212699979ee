// Runs in js-debug's own process, and leads each source of a page's source maps to the project's file.
// A map names its sources from a folder that only the bundler knows: Vite's root or `base`, webpack's context, the
// output folder. It also holds their text, so the file is found by that, and js-debug is given its whole path.
"use strict";
const { readFileSync, readdirSync } = require("node:fs");
const { join, sep } = require("node:path");
const { pathToFileURL } = require("node:url");
const inlineScripts = require("./page_inline.cjs");

const [MAX_FOLDERS, FRESH_MS, MINIFIED_LINE] = [20000, 1000, 1500];

function filesByName(root) {
  const [files, folders] = [new Map(), [root]];
  for (let next = 0; next < Math.min(folders.length, MAX_FOLDERS); next++) {
    for (const entry of attempt(() => readdirSync(folders[next], { withFileTypes: true })) ?? []) {
      const [name, path] = [entry.name, join(folders[next], entry.name)];
      if (!entry.isDirectory()) files.set(name, [...(files.get(name) ?? []), path]);
      else if (name[0] !== "." && name !== "node_modules") folders.push(path);
    }
  }
  return files;
}

function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const plain = (text) => text?.replace(/^\uFEFF|\r/g, "").trimEnd();

/** The parts of a source's name that are folders and a file, the file first. */
function partsOf(source) {
  const path = source.replace(/^[\w-]+:\/\/[^/]*|\?.*/g, "");
  const parts = (attempt(() => decodeURIComponent(path)) ?? path).split(/[\\/]/);
  return parts.filter((each) => !/^\.{0,2}$/.test(each)).reverse();
}

function sharedParts(file, parts) {
  const own = file.split(sep).reverse();
  const differing = parts.findIndex((part, index) => part !== own[index]);
  return differing < 0 ? parts.length : differing;
}

/** The one file that a source means, and whether its text is another; undefined if there is none or several. */
function choose(files, source, text) {
  const parts = partsOf(source);
  const same = files.filter((each) => text && plain(attempt(() => readFileSync(each, "utf8"))) === plain(text));
  // A query marks a part of a file, such as a template, and a bare name could be any library's.
  const isWhole = parts.length > 1 && !(text && source.includes("?"));
  const likely = same.length ? same : files.filter((each) => isWhole && sharedParts(each, parts) === parts.length);
  const most = Math.max(...likely.map((each) => sharedParts(each, parts)));
  const best = likely.filter((each) => sharedParts(each, parts) === most);
  return best.length === 1 ? { file: best[0], differs: Boolean(text) && !same.length } : undefined;
}

module.exports = (root) => {
  const [{ parse, stringify }, doubts] = [JSON, new Map()];
  let [index, listedAt] = [new Map(), 0];

  function find(source, text) {
    const look = () => choose(index.get(partsOf(source)[0]) ?? [], source, text);
    const found = look();
    if (found || Date.now() - listedAt < FRESH_MS) return found;
    [index, listedAt] = [filesByName(root), Date.now()]; // The file may be new.
    return look();
  }

  const inline = inlineScripts(() => {
    if (Date.now() - listedAt >= FRESH_MS) [index, listedAt] = [filesByName(root), Date.now()];
    return index;
  });

  function lead(map) {
    for (const section of map.sections ?? []) if (section.map) lead(section.map);
    const isMinified = map.names?.length && map.mappings.length / map.mappings.split(";").length > MINIFIED_LINE;
    map.sources?.forEach((source, position) => {
      if (typeof source !== "string" || `${map.sourceRoot}/${source}`.includes("node_modules")) return;
      const found = find(source, map.sourcesContent?.[position]);
      if (!found) return;
      map.sources[position] = pathToFileURL(found.file).href;
      doubts.set(found.file, found.differs ? "differs" : isMinified && "minified");
    });
  }

  JSON.parse = function (...given) {
    const parsed = parse(...given);
    if (parsed?.version === 3 && (typeof parsed.mappings === "string" || parsed.sections)) attempt(() => lead(parsed));
    // Under webpack's `eval`, compiled code with no map has its source's name, and would pass for that file.
    const script = parsed?.method === "Debugger.scriptParsed" && parsed.params;
    if (script && !script.sourceMapURL) script.url = script.url.replace(/^webpack:/, "webpack-internal:");
    attempt(() => inline.received(parsed));
    return parsed;
  };
  JSON.stringify = function (given, ...rest) {
    const message = attempt(() => inline.sent(given)) ?? given;
    const doubt = message?.event === "loadedSource" && doubts.get(message.body?.source?.path);
    return stringify(doubt ? { ...message, body: { ...message.body, doubt } } : message, ...rest);
  };
};
