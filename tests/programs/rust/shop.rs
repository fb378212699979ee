struct Order {
    qty: i32,
    price: i32,
}

fn fee(order: &Order) -> i32 {
    let rate = if order.qty < 4 { 2 } else { -2 }; // mark: rate
    order.qty * order.price * rate / 100 // mark: fee
}

fn checkout(orders: &[Order]) -> i32 {
    let mut total = 0; // mark: start
    for i in 0..orders.len() {
        let f = fee(&orders[i]); // mark: call
        total += f; // mark: add
    }
    println!("total {}", total); // mark: print
    total // mark: done
}

fn main() {
    let orders: Vec<Order> = (0..6).map(|qty| Order { qty, price: 100 }).collect(); // mark: entry
    checkout(&orders); // mark: main
    std::process::exit(3);
}
