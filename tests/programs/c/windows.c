volatile int counter;

int add(int step) {
    return counter += step;
}

int main(void) {
    for (int n = 1; n <= 5; n++) {
        add(n);
    }
    return counter;
}
