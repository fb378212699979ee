// Makes a logger for each request, and keeps none.
const debug = require("debug");

function handle(id) {
  const log = debug(`shop:request:${id}`);
  log("started");
  return JSON.stringify({ id, items: [id, id + 1] }).length;
}

let sent = 0;
function batch(number) {
  for (let id = 0; id < 1000; id++) sent += handle(number * 1000 + id);
  if (number < 60) setTimeout(batch, 10, number + 1);
  else console.log("done", sent);
}
batch(0);
