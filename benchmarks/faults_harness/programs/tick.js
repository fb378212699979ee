const fs = require("fs");

const [gate, pace] = process.argv.slice(2);
let count = 0;

function tick() {
  count += 1;
  if (fs.existsSync(gate)) {
    process.stdout.write("through\n"); // mark: gate
  }
  if (pace === "flood") {
    process.stdout.write("x".repeat(4000) + "\n", () => setImmediate(tick));
  } else {
    setTimeout(tick, 20);
  }
}

process.stdout.write("ready\n");
tick();
