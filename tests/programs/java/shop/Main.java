public class Main {
    record Order(int qty, int price) {}

    static int calls = 0;

    static int fee(Order order) {
        int rate = order.qty < 4 ? 2 : -2; // mark: rate
        calls += 1;
        return order.qty * order.price * rate / 100; // mark: fee
    }

    static int checkout(Order[] orders, int count) {
        int total = 0; // mark: start
        for (int i = 0; i < count; i++) {
            int f = fee(orders[i]); // mark: call
            total += f; // mark: add
        }
        System.out.println("total " + total); // mark: print
        return total; // mark: done
    }

    public static void main(String[] args) {
        Order[] orders = new Order[6]; // mark: entry
        for (int n = 0; n < 6; n++) {
            orders[n] = new Order(n, 100);
        }
        checkout(orders, 6); // mark: main
        System.exit(3);
    }
}
