// Describes a value in a page, or with `ofMembers` each of its members. It is sent as text, and is one expression.
// It runs no trap, and no getter or method but the browser's own.
(holder, ofMembers, isProxy) => {
  const [MAX_MEMBERS, ROOM, TEXT_CHARS, STRING_CHARS, DEPTH] = [200, 400, 40, 2000, 3];
  const is = (value, name) => Object.prototype.isPrototypeOf.call(globalThis[name]?.prototype ?? {}, value);
  const stored = (value, key) => Object.getOwnPropertyDescriptor(value, key);
  const isNative = (each) => /\{ \[native code\] \}$/.test(Function.prototype.toString.call(each));
  const known = new Map();
  const hasProxy = (value) => {
    if (Object(value) !== value) return false;
    if (!known.has(value)) known.set(value, isProxy(value) || hasProxy(Object.getPrototypeOf(value)));
    return known.get(value);
  };
  /** A property, passing over the page's own getters and methods. */
  const read = (value, key) => {
    for (let each = hasProxy(value) ? null : value; each; each = Object.getPrototypeOf(each)) {
      const found = stored(each, key);
      const code = found?.get ?? (typeof found?.value === "function" && found.value);
      if (found && (!code || isNative(code))) return found.get ? found.get.call(value) : found.value;
    }
  };
  const kindOf = (value) => {
    const name = read(stored(Object.getPrototypeOf(value) ?? {}, "constructor")?.value, "name");
    return (typeof name === "string" && name) || "Object";
  };
  const quoted = (text) => `'${JSON.stringify(text.slice(0, STRING_CHARS)).slice(1, -1)}${text.length > STRING_CHARS ? "…" : ""}'`;
  const tag = (node) => {
    const attribute = (name) => read(Element.prototype, "getAttribute")?.call(node, name);
    const named = ["id", "class", "name", "type"].filter(attribute);
    return `<${read(node, "localName")}${named.map((name) => ` ${name}="${attribute(name).slice(0, TEXT_CHARS)}"`).join("")}>`;
  };

  function text(value, room, outer) {
    if (typeof value === "string") return quoted(value);
    // V8 shows a proxy's target, if it is left to.
    if (hasProxy(value)) return outer.length ? (isProxy(value) ? "Proxy" : "{…}") : undefined;
    if (typeof value === "function") return `ƒ ${stored(value, "name")?.value ?? ""}`.trim();
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
    if (outer.includes(value)) return "[Circular]";
    if (is(value, "Element")) {
      const inside = outer.length ? "" : read(value, "textContent").trim();
      const isShort = inside.length <= TEXT_CHARS && !read(value, "childElementCount");
      return outer.length ? tag(value) : `${tag(value)}${isShort ? inside : "…"}</${read(value, "localName")}>`;
    }
    const event = [value, stored(value, "nativeEvent")?.value].find((each) => !hasProxy(each) && is(each, "Event"));
    const inner = (each, left) => text(each, left, [...outer, value]) ?? kindOf(each);
    if (event) {
      const extra = is(event, "KeyboardEvent") ? ["key"] : is(event, "MessageEvent") ? ["data"] : [];
      const keys = ["type", ...extra, ...(is(read(event, "target"), "Element") ? ["target"] : [])];
      return `${kindOf(value)} {${keys.map((key) => `${key}: ${inner(read(value, key), room / 2)}`).join(", ")}, …}`;
    }
    const isArray = Array.isArray(value);
    if (!isArray && (stored(value, Symbol.toStringTag) || !isPlain(value))) return undefined;
    const keys = isArray ? Array.from({ length: Math.min(value.length, MAX_MEMBERS) }, (_, n) => n) : Object.keys(value);
    const parts = [];
    let left = outer.length > DEPTH ? 0 : room;
    for (const key of keys) {
      if (left <= 0) break;
      const found = stored(value, key);
      const shown = !found ? "<empty>" : "value" in found ? inner(found.value, left / 2) : "[Getter]";
      parts.push(isArray ? shown : `${key}: ${shown}`);
      left -= shown.length + String(key).length + 2;
    }
    const listed = [...parts, ...(parts.length < (isArray ? value.length : keys.length) ? ["…"] : [])].join(", ");
    if (isArray) return `${outer.length ? "" : `(${value.length}) `}[${listed}]`;
    return `${kindOf(value) === "Object" ? "" : `${kindOf(value)} `}{${listed}}`;
  }

  // V8 says more of the built-in kinds, whose contents are not properties.
  const isPlain = (value) =>
    !(Symbol.toStringTag in value) && !["Error", "Date", "RegExp", "Number", "String", "Boolean"].some((name) => is(value, name));
  const described = (value) => (typeof value === "object" && value !== null ? text(value, ROOM, []) : undefined);
  if (!ofMembers) return described(holder);
  const out = {};
  for (const key of isProxy(holder) ? [] : Object.keys(holder).slice(0, MAX_MEMBERS)) {
    try {
      const shown = described(stored(holder, key).value);
      if (shown) out[key] = shown;
    } catch {
      // Its declaration has yet to run.
    }
  }
  return { out, customProps: false };
}
