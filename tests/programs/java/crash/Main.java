public class Main {
    static int pick(int[] items, int index) {
        return items[index]; // mark: crash
    }

    public static void main(String[] args) {
        pick(new int[0], 7);
    }
}
