// Orders the modules of a large build.
const toposort = require("toposort");

const edges = [];
for (let number = 1; number < 9000; number++) {
  edges.push([`module${number >> 1}`, `module${number}`], [`module${number >> 3}`, `module${number}`]);
}
console.log("done", toposort(edges).length);
