// A program: prints what holds the most memory in a heap snapshot, each with the shortest chain of references to it.
"use strict";
const { readFileSync } = require("node:fs");

const [MIN_BYTES, MIN_ITEMS, MAX_HOLDERS, MAX_LINKS] = [100000, 8, 12, 6];
// What comes before these says nothing of the program.
const ROOT = /^(topLevel|timerListMap|execution_async_resources)$/;
const { snapshot, nodes, edges, strings } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const {
  node_fields: fields,
  node_types: [nodeTypes],
  edge_types: [edgeTypes],
} = snapshot.meta;
const [width, sizeAt, countAt] = [fields.length, fields.indexOf("self_size"), fields.indexOf("edge_count")];
const count = nodes.length / width;
const [typeOf, nameOf] = [
  (node) => nodeTypes[nodes[node * width]],
  (node) => strings[nodes[node * width + 1]],
];
const kindOf = (edge) => edgeTypes[edges[edge]];
const labelOf = (edge) => (/element|hidden/.test(kindOf(edge)) ? "" : strings[edges[edge + 1]]);
const isValue = (node) =>
  /^(object|closure|regexp|.*string)$/.test(typeOf(node)) && !nameOf(node).startsWith("system /");

const first = new Uint32Array(count + 1);
for (let node = 0; node < count; node++) first[node + 1] = first[node] + 3 * nodes[node * width + countAt];

// Breadth first. Stacks, handles and compiled code come last, since the program has no name for those.
const [parent, via, order, later] = [new Int32Array(count).fill(-1), new Uint32Array(count), [0], []];
const weak = edgeTypes.indexOf("weak");
parent[0] = 0;
for (let at = 0, put = 0; at < order.length || put < later.length;) {
  const isLate = at === order.length;
  const node = isLate ? later[put++] : order[at++];
  if (!isLate && (nameOf(node) === "(GC roots)" || typeOf(node) === "code")) {
    later.push(node);
    continue;
  }
  for (let edge = first[node]; edge < first[node + 1]; edge += 3) {
    const next = edges[edge + 2] / width;
    if (edges[edge] === weak || parent[next] >= 0) continue;
    [parent[next], via[next]] = [node, edge];
    order.push(next);
  }
}

// Each node counts for the one through which it was found. `owner` skips V8's own tables.
const [bytes, native, largest] = [0, 0, 0].map(() => new Float64Array(count));
const [owner, items] = [new Uint32Array(count), new Uint32Array(count)];
const isOwner = (node) => isValue(node) || nameOf(node).startsWith("system / Context");
for (const node of order) owner[node] = isOwner(parent[node]) ? parent[node] : owner[parent[node]];
for (const node of order.slice(1).reverse()) {
  bytes[node] += nodes[node * width + sizeAt];
  if (nameOf(node) === "system / JSArrayBufferData") native[node] += nodes[node * width + sizeAt];
  bytes[parent[node]] += bytes[node];
  native[parent[node]] += native[node];
  if (!isOwner(node)) continue;
  items[owner[node]]++;
  largest[owner[node]] = Math.max(largest[owner[node]], bytes[node]);
}

function* outgoing(node) {
  for (let edge = first[node]; edge < first[node + 1]; edge += 3) yield [edge, edges[edge + 2] / width];
}

/** The number of a collection's entries; undefined where the snapshot does not tell. It leaves out small integers. */
function lengthOf(node) {
  if (nameOf(node) === "Array")
    return [...outgoing(node)].filter(([edge]) => kindOf(edge) === "element").length || undefined;
  return undefined;
}

function title(node) {
  if (typeOf(node) === "closure") return `closure ${nameOf(node)}`.trim();
  return typeOf(node).endsWith("string") ? "string" : nameOf(node).split(" ")[0].slice(0, 40);
}

// A variable's name, for a value that was first found on a stack.
const variables = new Map();
for (let edge = 0; edge < edges.length; edge += 3) {
  const node = edges[edge + 2] / width;
  if (bytes[node] >= MIN_BYTES && kindOf(edge) === "context") variables.set(node, labelOf(edge));
}

/** The `links` to show, and the `names` of the variables and properties among them. Undefined for our own data. */
function chain(node) {
  const path = [];
  for (let at = node; at; at = parent[at]) path.unshift(at);
  const labels = path.map((at) => labelOf(via[at]));
  const start = labels.findLastIndex((each) => ROOT.test(each)) + 1;
  if (labels.slice(start).some((each) => each.includes("haltpoint"))) return undefined;
  const [links, names] = [[], []];
  for (const at of path.slice(start)) {
    const kind = kindOf(via[at]);
    const isNamed = /context|property/.test(kind) && !/^_idle(Next|Prev)$/.test(labelOf(via[at]));
    const label = isNamed ? labelOf(via[at]) : !links.length && variables.get(at);
    const name = label && label.replace(/^<symbol (.*)>$/, "[$1]").slice(0, 40);
    if (name && name !== names.at(-1)) {
      names.push(name);
      if (kind === "property" && links.length) links.at(-1).push(name);
      else links.push([name]);
    } else if (!name && isValue(at) && at !== node && title(at) !== links.at(-1)?.[0]) {
      if (links.length || !/^global|^Object \//.test(nameOf(at))) links.push([title(at)]);
    }
  }
  const cut = (all, most) => (all.length > most ? [all[0], "…", ...all.slice(2 - most)] : all);
  return {
    links: cut(
      links.map((each) => cut(each, 4).join(".")),
      MAX_LINKS,
    ),
    names,
  };
}

/** The variable through which a closure, or a timer's, holds the most. */
function captured(node) {
  const below = (at) => [...outgoing(at)].filter(([, each]) => parent[each] === at);
  for (let depth = 0; depth < MAX_LINKS; depth++) {
    const [edge, next] = below(node).sort(([, one], [, other]) => bytes[other] - bytes[one])[0] ?? [];
    if (next === undefined) break;
    if (kindOf(edge) === "context") return [labelOf(edge)];
    node = next;
  }
  return [];
}

// A holder is where the memory spreads out: none of its parts has half of it. In a linked list, it is the head.
const isAlike = (one, other) =>
  isValue(one) && nameOf(one) === nameOf(other) && labelOf(via[one]) === labelOf(via[other]);
const spreads = (node) => largest[node] < bytes[node] / 2 && (items[node] >= MIN_ITEMS || !largest[node]);
const isListed = (node) => owner[node] && isAlike(owner[node], node) && isAlike(owner[owner[node]], node);
const heads = new Set();
const inList = new Uint8Array(count);
for (const node of order) {
  if (inList[parent[node]]) inList[node] = 1;
  else if (
    bytes[node] >= MIN_BYTES &&
    isListed(node) &&
    labelOf(via[node]) &&
    bytes[node] > 0.95 * bytes[owner[node]] &&
    bytes[node] < bytes[owner[node]] &&
    items[owner[node]] < MIN_ITEMS * 4
  ) {
    inList[node] = 1;
    heads.add(owner[owner[node]]);
  }
}
const holders = order
  .filter(
    (node) =>
      bytes[node] >= MIN_BYTES && isValue(node) && !inList[node] && (heads.has(node) || spreads(node)),
  )
  .filter(
    (node) => heads.has(node) || /^(Object|Array|(Weak)?(Map|Set))$/.test(nameOf(node)) || items[node] > 200,
  )
  .sort((one, other) => bytes[other] - bytes[one])
  .slice(0, MAX_HOLDERS);

const kinds = new Map(holders.map((node) => [node, new Map()]));
for (const node of order) {
  const found = isValue(node) && kinds.get(owner[node]);
  if (!found) continue;
  const kind = found.get(title(node)) ?? { name: title(node), count: 0, bytes: 0, node };
  [kind.count, kind.bytes] = [kind.count + 1, kind.bytes + bytes[node]];
  found.set(kind.name, kind);
}

const described = holders.flatMap((node) => {
  const found = chain(node);
  if (!found) return [];
  const [item] = [...kinds.get(node).values()].sort((one, other) => other.bytes - one.bytes);
  const isList = heads.has(node);
  const length = isList ? undefined : (lengthOf(node) ?? item?.count);
  const own = isList
    ? `a linked list of ${title(node)}`
    : title(node) + (length ? `[${length.toLocaleString("en")}]` : "");
  const held = item && !isList && item.name.startsWith("closure") ? captured(item.node) : [];
  const text = [...found.links, own, ...(item && !isList ? [item.name] : []), ...held].join(" -> ");
  const kind = isList ? title(node) : (item?.name ?? "");
  return { text, names: found.names, item: kind, objects: length, bytes: bytes[node], native: native[node] };
});
process.stdout.write(JSON.stringify(described));
