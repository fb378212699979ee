import java.util.ArrayList;
import java.util.List;

public class Prices {
    static int tax(int cents) {
        return cents / 10;
    }

    static int gross(int cents) {
        int tax = tax(cents);
        return cents + tax;
    }

    static int gross(String cents) {
        return gross(Integer.parseInt(cents));
    }

    static int checked(int cents) {
        if (cents < 0) {
            throw new IllegalArgumentException("negative: " + cents);
        }
        return cents;
    }

    static int total(List<Integer> prices) {
        int total = 0;
        List<Integer> skipped = new ArrayList<>();
        for (int price : prices) {
            try {
                total += gross(checked(price)); // mark: add
            } catch (IllegalArgumentException error) {
                skipped.add(price);
            }
        }
        return total;
    }

    static int drain(int left) {
        while (left > 0) {
            left -= 2;
        }
        return left;
    }

    static int sign(int cents) {
        if (cents < 0) {
            return -tax(cents * 10) / cents;
        }
        return 1;
    }

    public static void main(String[] args) {
        total(List.of(100, -5, 30));
        gross("70");
        drain(5);
        drain(2);
        sign(-3);
        List.of(1, 2).forEach(cents -> {
            int doubled = cents * 2; // mark: lambda
            tax(doubled);
        });
        List.of(40, 50).stream().map(cents -> tax(cents) + 1).toList(); // mark: short
    }
}
