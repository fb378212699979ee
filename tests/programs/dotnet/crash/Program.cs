static class Program {
    static int pick(int[] items, int index) {
        return items[index]; // mark: crash
    }

    static int Main() {
        return pick(new int[0], 7);
    }
}
