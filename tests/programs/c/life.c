int fact(int n) {
    if (n < 2) {
        return 1;
    }
    return n * fact(n - 1);
}

int sum(int count) {
    int total = 0;
    for (int i = 0; i < count; i++) {
        total += i % 3; // mark: long
    }
    return total;
}

int main(void) {
    fact(4);
    sum(300000);
    return 0;
}
