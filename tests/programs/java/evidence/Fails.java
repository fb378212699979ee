import java.io.StringReader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Programs that fail. The argument chooses one. */
public class Fails {
    static int parse(String text) {
        return Integer.parseInt(text); // mark: parse
    }

    static int load(Map<String, String> settings, String key) {
        try {
            return parse(settings.get(key));
        } catch (NumberFormatException error) {
            throw new IllegalStateException("bad " + key, error); // mark: wrap
        }
    }

    static int share(int total, int people) {
        return total / people; // mark: share
    }

    static void closing() {
        try (StringReader reader = new StringReader("")) {
            share(9, 0);
        }
    }

    static void withdraw(int balance, int amount) {
        assert amount <= balance : "overdrawn";
    }

    static int depth(int n) {
        return depth(n + 1) + 1;
    }

    static void hoard() {
        List<long[]> kept = new ArrayList<>();
        while (true) {
            kept.add(new long[1 << 17]); // mark: hoard
        }
    }

    static void leave(int missing) {
        System.exit(3); // mark: leave
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "cause" -> load(Map.of("port", "8o"), "port");
            case "closing" -> closing();
            case "thread" -> new Thread(() -> share(4, 0), "worker").start();
            case "assert" -> withdraw(5, 8);
            case "overflow" -> depth(0);
            case "memory" -> hoard();
            case "exit" -> leave(2);
            case "child" -> new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "-version")
                    .start()
                    .waitFor();
            default -> System.out.println("fine");
        }
    }
}
