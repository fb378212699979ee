function fee(order) {
  const rate = order.qty < 4 ? 2 : -2; // mark: rate
  return (order.qty * order.price * rate) / 100; // mark: fee
}

function checkout(orders) {
  let total = 0; // mark: start
  for (let i = 0; i < orders.length; i++) {
    const f = fee(orders[i]); // mark: call
    total += f; // mark: add
  }
  console.log(`total ${total}`); // mark: print
  return total; // mark: done
}

const orders = [0, 1, 2, 3, 4, 5].map((qty) => ({ qty, price: 100 })); // mark: entry
checkout(orders); // mark: main
process.exitCode = 3;
