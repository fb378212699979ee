#include <stdio.h>

struct order { int qty; int price; };

int calls = 0;

int fee(struct order order) {
    int rate = order.qty < 4 ? 2 : -2; // mark: rate
    calls += 1;
    return order.qty * order.price * rate / 100; // mark: fee
}

int checkout(struct order *orders, int count) {
    int total = 0; // mark: start
    for (int i = 0; i < count; i++) {
        int f = fee(orders[i]); // mark: call
        total += f; // mark: add
    }
    printf("total %d\n", total); // mark: print
    return total; // mark: done
}

int main(void) {
    struct order orders[6]; // mark: entry
    for (int n = 0; n < 6; n++) {
        orders[n] = (struct order){n, 100};
    }
    checkout(orders, 6); // mark: main
    return 3;
}
