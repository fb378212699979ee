// Has nothing wrong: its work is spread out, and its peak is freed.
const zlib = require("node:zlib");

function report(batch) {
  const rows = Array.from({ length: 10000 }, (_, id) => ({ id, name: `item ${id % 100}`, batch }));
  const text = JSON.stringify(rows);
  const packed = zlib.gzipSync(text);
  const again = JSON.parse(text);
  const words = text.match(/[a-z]+/g);
  again.sort((one, other) => one.name.localeCompare(other.name));
  return packed.length + words.length;
}

let total = 0;
for (let batch = 0; batch < 50; batch++) total += report(batch);
console.log("done", total);
