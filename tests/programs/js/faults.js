class Chain {
  head = { value: 5, next: null };

  get loud() {
    console.log("the getter ran");
    return 1;
  }

  second() {
    const bonus = 7;
    return this.head.next.value + bonus + this.loud; // mark: nil
  }
}

function search(low, high) {
  let tries = 0;
  while (low < high) {
    low = Math.floor((low + high) / 2);
    tries++;
  }
}

async function load(name) {
  await null;
  try {
    new Chain().second();
  } catch (cause) {
    throw new Error(`cannot load ${name}`, { cause });
  }
}

const descend = (depth) => descend(depth + 1) + 1;

const faults = {
  nil: () => new Chain().second(),
  spin: () => search(3, 4),
  rejection: () => load("cart"),
  overflow: () => descend(0),
  input: () => require("fs").readFileSync(0),
  listen: () => process.stdin.on("data", console.log),
  idle() {
    let done = false;
    setInterval(() => {
      if (done) process.exit();
    }, 50);
  },
  caught() {
    process.on("uncaughtException", () => {});
    new Chain().second();
  },
};
faults[process.argv[2]]();
