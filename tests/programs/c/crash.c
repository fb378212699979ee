int pick(int *items, int index) {
    return items[index]; // mark: crash
}

int main(void) {
    return pick(0, 7);
}
