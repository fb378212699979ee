// Adds a byte to FOLDER/PID on each round, so that its progress can be seen from outside.
const fs = require("fs");

function fee(n) {
  const rate = n % 3; // mark: rate
  return n * rate; // mark: fee
}

function main(pulse) {
  let total = 0;
  const items = [1, 2, 3];
  for (let n = 0; n < 400; n++) {
    fs.writeSync(pulse, ".");
    const f = fee(n); // mark: call
    total += f + items[0]; // mark: add
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  }
  console.log("total", total); // mark: print
}

main(fs.openSync(`${process.argv[2]}/${process.pid}`, "w"));
