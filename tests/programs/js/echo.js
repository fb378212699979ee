function answer(number) {
  const doubled = number * 2; // mark: answer
  console.log(`${doubled}`);
}

console.log(`${process.argv[2]} ${process.env.WORD}`);
require("readline").createInterface({ input: process.stdin }).on("line", (line) => answer(Number(line)));
