// The loaded scripts, and the way between a place in one of them and a place in the user's source.
// The inspector counts lines and columns from 0. A place in the source counts them from 1.
"use strict";
const { existsSync, readFileSync } = require("node:fs");
const { dirname, isAbsolute, resolve, sep } = require("node:path");
const { fileURLToPath } = require("node:url");

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const byId = new Map();
const byPath = new Map();

const isLibrary = (path) => !path || path.includes(`${sep}node_modules${sep}`) || path.startsWith(__dirname);

function pathOf(url) {
  const path = url.startsWith("file:") ? fileURLToPath(url) : url.replace(/\?.*/, "");
  return isAbsolute(path) ? resolve(path) : undefined;
}

class Script {
  #map;

  constructor({ scriptId, url, sourceMapURL }) {
    this.id = scriptId;
    this.url = url;
    this.path = pathOf(url);
    this.isUsers = !isLibrary(this.path);
    this.mapUrl = sourceMapURL;
    byId.set(scriptId, this);
    if (this.isUsers) byPath.set(this.path, this);
  }

  /** Takes a script with no name for the file whose text it has. */
  adopt(path) {
    [this.path, this.isUsers] = [path, !isLibrary(path)];
  }

  /** Its source map, or null if it has none whose sources are on disk. */
  get map() {
    if (this.#map === undefined) {
      try {
        this.#map = this.path && this.mapUrl ? readMap(this.mapUrl, this.path) : null;
      } catch {
        this.#map = null;
      }
    }
    return this.#map;
  }

  holds(file) {
    return this.map ? this.map.sources.includes(file) : this.path === file;
  }

  /** The source's file, line and column. The line is null in code that a compiler has added. */
  original({ lineNumber, columnNumber = 0 }) {
    if (!this.map) return { file: this.path, line: lineNumber + 1, column: columnNumber + 1 };
    const row = this.map.rows()[lineNumber] ?? [];
    const found = row.findLast((each) => each.generated <= columnNumber) ?? row[0];
    return found
      ? { file: found.file, line: found.line, column: found.column }
      : { file: this.path, line: null };
  }

  /** The inspector's location of the first code at or after a place in the source. */
  generated(file, line, column = 1) {
    if (!this.map) return { scriptId: this.id, lineNumber: line - 1, columnNumber: column - 1 };
    let best;
    this.map.rows().forEach((row, lineNumber) => {
      for (const each of row) {
        const isAfter = each.file === file && (each.line - line || each.column - column) >= 0;
        if (isAfter && (!best || (each.line - best.line || each.column - best.column) < 0))
          best = { ...each, lineNumber };
      }
    });
    return best && { scriptId: this.id, lineNumber: best.lineNumber, columnNumber: best.generated };
  }
}

function readMap(url, path) {
  const isInline = url.startsWith("data:");
  const file = isInline ? path : (pathOf(url) ?? resolve(dirname(path), decodeURI(url)));
  const map = JSON.parse(
    isInline ? Buffer.from(url.slice(url.indexOf(",") + 1), "base64") : readFileSync(file),
  );
  const sources = map.sources.map((name) => {
    const named = name.startsWith("file:")
      ? fileURLToPath(name)
      : resolve(dirname(file), map.sourceRoot ?? "", name);
    return existsSync(named) ? named : isInline && map.sources.length === 1 ? path : undefined;
  });
  let rows;
  return sources.some(Boolean) ? { sources, rows: () => (rows ??= decode(map.mappings, sources)) } : null;
}

/** For each generated line, its mapped columns. Node's own SourceMap looks up in one direction only. */
function decode(mappings, sources) {
  const sums = [0, 0, 0, 0, 0];
  return mappings.split(";").map((row) => {
    sums[0] = 0;
    return row.split(",").flatMap((segment) => {
      let [field, value, shift] = [0, 0, 0];
      for (const letter of segment) {
        const digit = BASE64.indexOf(letter);
        value += (digit & 31) << shift;
        shift += 5;
        if (digit < 32) {
          sums[field++] += value & 1 ? -(value >>> 1) : value >>> 1;
          value = shift = 0;
        }
      }
      return field < 4
        ? []
        : { generated: sums[0], file: sources[sums[1]], line: sums[2] + 1, column: sums[3] + 1 };
    });
  });
}

module.exports = { Script, byId, byPath, isLibrary, pathOf };
