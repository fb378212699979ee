// Runs in a page or a worker before its own code. It notes when timers are due, and leaves their callbacks alone.
// It also notes each proxy's target, which can be shown without running a trap.
(() => {
  "use strict";
  const key = Symbol.for("haltpoint.page");
  if (globalThis[key]) return;
  const [SHORT_MS, QUIET_MS, HEARTBEAT_MS] = [2000, 60, 30000];
  const { setTimeout: later, requestAnimationFrame: nextFrame } = globalThis;
  const [{ apply }, now] = [Reflect, performance.now.bind(performance)];
  const [timers, errors] = [new Map(), new WeakMap()];
  let lastError = Math.floor(Math.random() * 1e9) * 1e6;

  const amend = (name, note) => {
    if (!globalThis[name]) return; // A worklet has no timers.
    globalThis[name] = new Proxy(globalThis[name], {
      apply(original, self, args) {
        const result = apply(original, self, args);
        note(result, args);
        return result;
      },
    });
  };
  const starting = (repeats) => (id, args) => {
    const delay = typeof args[1] === "number" || typeof args[1] === "string" ? +args[1] || 0 : 0;
    timers.set(id, { due: now() + delay, delay, repeats });
    if (id % 1000 === 0) forget(now());
  };
  const forget = (time) => timers.forEach((each, id) => !each.repeats && each.due <= time && timers.delete(id));
  amend("setTimeout", starting(false));
  amend("setInterval", starting(true));
  for (const name of ["clearTimeout", "clearInterval"]) amend(name, (_, args) => timers.delete(args[0]));

  const [targets, Original] = [new WeakMap(), Proxy];
  const [{ construct }, { get, set }] = [Reflect, WeakMap.prototype];
  const noted = (proxy, target) => (apply(set, targets, [proxy, target]), proxy);
  globalThis.Proxy = new Original(Original, {
    __proto__: null,
    construct: (_, args) => noted(construct(Original, args), args[0]),
  });

  const sleep = (ms) => new Promise((resolve) => apply(later, globalThis, [resolve, ms]));
  const soon = (time) => [...timers.values()].filter((each) => each.due > time && each.delay <= SHORT_MS);

  Object.defineProperty(globalThis, key, {
    value: {
      targetOf: (proxy) => apply(get, targets, [proxy]),

      /** A number for a thrown object, the same each time that it is thrown or reported. */
      identify: (error) => errors.get(error) ?? (errors.set(error, ++lastError), lastError),

      /** Waits for the load, for the short timers that are set now, and for a frame to be drawn. */
      async rest() {
        if (globalThis.document && document.readyState !== "complete")
          await new Promise((resolve) => addEventListener("load", resolve, { once: true }));
        await sleep(soon(now()).reduce((most, each) => Math.max(most, each.due - now()), 0));
        const before = now();
        if (globalThis.document)
          await Promise.race([new Promise((resolve) => apply(nextFrame, globalThis, [resolve])), sleep(300)]);
        await sleep(QUIET_MS);
        forget(before);
        const left = [...timers.values()].filter((each) => each.delay < HEARTBEAT_MS);
        return { busy: soon(before).length > 0, timers: left.map((each) => each.delay).slice(0, 100) };
      },
    },
  });
})();
//# sourceURL=haltpoint:watch
