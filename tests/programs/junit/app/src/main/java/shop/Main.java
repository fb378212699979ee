package shop;

public final class Main {
    public static void main(String[] args) {
        int total = Prices.total(3, 4);
        System.out.println(total / args.length); // mark: divide
    }
}
