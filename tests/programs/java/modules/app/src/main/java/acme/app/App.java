package acme.app;

import acme.lib.Tax;

public class App {
    public static void main(String[] args) {
        int price = args.length > 0 ? Integer.parseInt(args[0]) : Integer.getInteger("price", 0); // mark: entry
        System.out.println(Tax.of(price));
    }
}
