// Calls, text and containers, for as many passes as the argument says. Nothing is kept.
const price = (order) => order.lines.reduce((sum, [count, cents]) => sum + count * cents, 0);

function onePass() {
  const orders = Array.from({ length: 2000 }, (_, n) => ({ name: `order ${n}`, lines: [[n % 5, 199], [1, n]] }));
  const totals = new Map(orders.map((order) => [order.name.toUpperCase(), price(order)]));
  return [...totals.keys()].sort((one, other) => totals.get(one) - totals.get(other))[0];
}

const began = performance.now();
for (let pass = 0; pass < Number(process.argv[2]); pass++) onePass();
console.log(`work=${((performance.now() - began) / 1000).toFixed(4)}`);
