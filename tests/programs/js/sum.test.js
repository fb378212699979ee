const assert = require("node:assert");
const { test } = require("node:test");

test("refuses", () => {
  assert.throws(() => JSON.parse("{"));
});

test("adds", () => {
  const got = 2 + 2;
  assert.strictEqual(got, 5);
});
