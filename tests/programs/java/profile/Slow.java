import java.util.*;
import java.util.concurrent.*;
public class Slow {
    static final Map<Integer, Order> SEEN = new HashMap<>();
    static int dedupe(int n) {
        List<Integer> seen = new ArrayList<>();
        for (int i = 0; i < n; i++) {
            if (!seen.contains(i)) // mark: scan
                seen.add(i);
        }
        return seen.size();
    }
    public static void main(String[] args) throws Exception {
        if (args.length > 1) System.out.println("ready");
        switch (args[0]) {
            case "time" -> {
                ExecutorService pool = Executors.newFixedThreadPool(4);
                for (int i = 0; i < 4; i++) pool.submit(() -> 1).get();
                System.out.println(dedupe(25_000));
                Thread.sleep(400); // mark: sleep
                pool.shutdown();
            }
            default -> {
                for (int i = 0; i < 20_000 || args[0].equals("forever"); i++) {
                    Order churn = new Order(4000);
                    SEEN.put(i, new Order(churn.items.length / 4)); // mark: keep
                    if (i % 100 == 0) Thread.sleep(args[0].equals("forever") ? 20 : 2);
                }
            }
        }
    }
}

class Order {
    final byte[] items;
    Order(int size) {
        items = new byte[size]; // mark: items
    }
}
