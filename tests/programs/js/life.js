class Cart {
  size() {
    return 2;
  }
}

class Bag {
  size() {
    return 0;
  }
}

function fact(n) {
  if (n < 2) {
    return 1;
  }
  return n * fact(n - 1);
}

function sum(count) {
  let total = 0;
  for (let i = 0; i < count; i++) {
    total += i % 3; // mark: long
  }
  return total;
}

const double = (n) => n * 2;

async function fetchPrice(id) {
  await new Promise((resolve) => setTimeout(resolve, 1));
  return double(id);
}

async function later(id) {
  const price = await fetchPrice(id);
  const taxed = price + 1;
  return taxed;
}

new Cart().size();
new Bag().size();
fact(4);
sum(300000);
later(4);
