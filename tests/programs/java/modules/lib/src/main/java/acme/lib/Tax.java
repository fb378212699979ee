package acme.lib;

public class Tax {
    public static int of(int price) {
        return price / 5; // mark: tax
    }
}
