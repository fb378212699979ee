package shop;

public final class Prices {
    public static int discount = 0;

    public static int total(int price, int count) {
        int sum = price * count;
        if (count > 10) {
            sum -= price;
        }
        return sum - discount; // mark: total
    }
}
