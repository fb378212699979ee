function load(name) {
  return process.env[name];
}

function login() {
  const first = load("V");
  const padded = "x".repeat(55) + first + "y".repeat(200);
  const password = load("V");
  console.log("logging in with", first); // mark: print
  throw new Error(`refused ${password} ${padded.length}`);
}

login();
