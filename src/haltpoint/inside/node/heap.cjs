// Finds the suspended async functions, and which awaits which, in a snapshot of the heap. V8 lists them nowhere else.
"use strict";
const { getHeapSnapshot } = require("node:v8");

const { parse } = JSON;
const MAX_LINKS = 200;
// What lies between a promise and the function that awaits it. V8's own closures have no name.
const LINK = /^(Promise|system \/ (Promise(Reaction|Capability)|Context)\b.*|)$/;

function snapshot() {
  const [stream, chunks] = [getHeapSnapshot(), []];
  for (let chunk = stream.read(); chunk !== null; chunk = stream.read()) chunks.push(chunk);
  return parse(Buffer.concat(chunks).toString());
}

/** Each call that is suspended in a wanted script: its heap `id`, its function's `place`, and the `caller` awaiting it. */
function suspendedCalls(isWanted) {
  const { snapshot: about, nodes, edges, strings, locations } = snapshot();
  const { node_fields: fields, node_types: nodeTypes, edge_types: edgeTypes, location_fields } = about.meta;
  const [size, id, edgeCount] = [fields.length, fields.indexOf("id"), fields.indexOf("edge_count")];
  const firstEdge = new Uint32Array(nodes.length / size + 1);
  for (let at = 0; at < nodes.length; at += size)
    firstEdge[at / size + 1] = firstEdge[at / size] + 3 * nodes[at + edgeCount];
  const [typeOf, nameOf] = [(node) => nodeTypes[0][nodes[node]], (node) => strings[nodes[node + 1]]];
  const isCall = (node) => typeOf(node) === "object" && /^(Async)?Generator$/.test(nameOf(node));
  function* held(node) {
    for (let at = firstEdge[node / size]; at < firstEdge[node / size + 1]; at += 3) {
      const type = edgeTypes[0][edges[at]];
      if (type === "hidden" || (type === "internal" && strings[edges[at + 1]] !== "previous")) yield edges[at + 2];
    }
  }

  const [calls, hasSource] = [new Map(), new Set()];
  const script = location_fields.indexOf("script_id");
  for (let at = 0; at < locations.length; at += location_fields.length) {
    const node = locations[at];
    hasSource.add(node);
    if (isCall(node) && isWanted(String(locations[at + script])))
      calls.set(node, { id: String(nodes[node + id]), place: locations.slice(at + 1, at + location_fields.length).join() });
  }

  const promisesOf = (call) => [...held(call)].filter((each) => nameOf(each) === "Promise");
  const isLink = (node) =>
    LINK.test(nameOf(node)) && (nameOf(node) || (typeOf(node) === "closure" && !hasSource.has(node)));
  for (const [node, call] of calls) {
    const seen = new Set(promisesOf(node));
    for (const link of seen) {
      for (const next of seen.size < MAX_LINKS ? held(link) : []) {
        if (calls.has(next) && next !== node) call.caller ??= calls.get(next);
        else if (isCall(next)) promisesOf(next).forEach((each) => seen.add(each));
        else if (isLink(next)) seen.add(next);
      }
      if (call.caller) break;
    }
  }
  return [...calls.values()];
}

module.exports = { suspendedCalls };
