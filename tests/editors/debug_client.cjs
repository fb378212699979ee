// Works Microsoft's DebugClient in VS Code's order. Arguments: the package's folder, and `config` as JSON.
// Each line of input is a JSON list of a verb and its arguments, and gets one line of JSON.
const { once } = require("node:events");
const { DebugClient } = require(process.argv[2]);

const config = JSON.parse(process.argv[3]);
const client = new DebugClient("", "", config.type);
const events = [];
let unseen, threadId;

for (const name of ["stopped", "continued", "output", "exited", "terminated"]) {
  client.on(name, ({ event, body }) => events.push({ event, body }));
}
client.on("stopped", ({ body }) => (unseen = body));
client.on("continued", () => (unseen = undefined));
client.on("initialized", () => request("configurationDone"));

function request(command, args) {
  return client.send(command, args).then(
    ({ body }) => ({ body: body ?? null }),
    (error) => ({ refused: error.message }),
  );
}

const verbs = {
  async attach() {
    await client.start(config.debugServer);
    await client.initializeRequest();
    return request("attach", config);
  },
  async stop() {
    if (!unseen) await once(client, "stopped");
    [threadId, unseen] = [unseen.threadId, undefined];
    await client.threadsRequest();
    const frames = (await client.stackTraceRequest({ threadId, startFrame: 0, levels: 20 })).body.stackFrames;
    const scope = (await client.scopesRequest({ frameId: frames[0].id })).body.scopes[0].variablesReference;
    const locals = (await client.variablesRequest({ variablesReference: scope })).body.variables;
    return { file: frames[0].source.path, line: frames[0].line, thread: threadId, frames, scope, locals };
  },
  step: () => request("next", { threadId }),
  resume: () => request("continue", { threadId }),
  breakpoint: (path, line) => request("setBreakpoints", { source: { path }, breakpoints: [{ line }] }),
  request,
  async events(last) {
    if (last && !events.some((each) => each.event === last)) await once(client, last);
    return events;
  },
};

(async () => {
  for await (const line of require("node:readline").createInterface({ input: process.stdin })) {
    const [verb, ...rest] = JSON.parse(line);
    console.log(JSON.stringify(await verbs[verb](...rest)));
  }
  process.exit();
})();
