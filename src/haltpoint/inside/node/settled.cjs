// Stands for `await` in a stopped program, where no promise can settle. It is sent as text, and is one expression.
(value, isNew, source) => {
  if (typeof value?.then !== "function") return value;
  const load = (name) => process.getBuiltinModule?.(name) ?? process.mainModule.require(name);
  const [session, key] = [new (load("inspector").Session)(), Symbol.for("haltpoint.await")];
  const global = load("vm").runInThisContext("globalThis");
  const post = (method, parameters, answer) => {
    session.post(method, parameters, (_, result) => (answer = result));
    return answer;
  };
  const place = "globalThis[Symbol.for('haltpoint.await')]";
  let state, result;
  session.connect();
  try {
    global[key] = value;
    const { objectId } = post("Runtime.evaluate", { expression: place }).result;
    const slots = post("Runtime.getProperties", { objectId, ownProperties: true }).internalProperties ?? [];
    const slot = (name) => slots.find((each) => each.name === name)?.value ?? {};
    state = slot("[[PromiseState]]").value;
    const functionDeclaration = `function (value) { ${place} = value }`;
    post("Runtime.callFunctionOn", { objectId, functionDeclaration, arguments: [slot("[[PromiseResult]]")] });
    result = global[key];
  } finally {
    delete global[key];
    session.disconnect();
  }
  if (state === "fulfilled") return result;
  if (state && isNew) value.catch(() => {}); // An unhandled rejection would end the program.
  if (state === "rejected") throw result;
  const begun = state && isNew ? " The call has begun, and goes on with the program." : "";
  throw new Error(
    `${source} is pending, and nothing settles while the program is stopped.${begun} ` +
      `For a value, evaluate \`${source}.then(v => globalThis.got = v)\`, and \`got\` at a later stop.`,
  );
}
