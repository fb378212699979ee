package shop;

import static java.util.Collections.nCopies;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.math.*;
import java.nio.file.Path;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.function.IntSupplier;

public class Main<T extends Number> {
    enum Size { SMALL, LARGE }

    record Point(int x, int y) {}

    static class Order {
        private final int id;
        private int qty;
        private Order next;

        private Order(int id, int qty) {
            this.id = id;
            this.qty = qty;
        }

        private int twice() {
            return 2 * qty;
        }

        @Override
        public String toString() {
            printed++;
            return "order " + id;
        }
    }

    static class Basket extends ArrayList<String> {
        String size = "big";
    }

    class Line {
        private int price = rate;
    }

    static class Unused {
        static int answer = 42;
    }

    private static final Object LOCK = new Object();
    private static int printed;
    private final List<T> weights = new ArrayList<>();
    private int rate = 3;

    static String pick(Object value) { return "object"; }
    static String pick(String value) { return "string"; }
    static String pick(long value) { return "long"; }
    static String pick(int... values) { return "varargs " + values.length; }
    private int scaled(int amount) { return amount * rate; }
    static void fail() { throw new IllegalStateException("no stock", new ArithmeticException("zero")); }
    static int neverCalled() { return Other.seven(); }
    static int locked() { synchronized (LOCK) { return 1; } }

    public static void main(String[] args) throws Exception {
        Main<Double> shop = new Main<>();
        shop.weights.add(1.5);
        show();
        shop.work(2.5);
        block();
        System.out.println("printed " + printed + ", interrupted " + Thread.interrupted());
    }

    static void show() {
        var text = "a\"b\n\u20ac\0";
        var huge = "x".repeat(5_000_000);
        var builder = new StringBuilder("ab").append(1);
        var numbers = List.of(1, 2L, 'c', 1.5, true, new BigDecimal("-12.50"), BigInteger.TWO.pow(70));
        var times = List.of(LocalDate.of(2024, 2, 29), Duration.ofSeconds(90), Instant.EPOCH,
            ZonedDateTime.of(2024, 1, 2, 3, 4, 0, 0, ZoneId.of("Europe/Paris")));
        var holders = List.of(Optional.of(Size.LARGE), Optional.empty(), new AtomicLong(7), Path.of("a"), Map.entry(1, 2));
        var points = new Point[] {new Point(1, 2), new Point(3, 4), null};
        var error = new IllegalStateException("no stock", new ArithmeticException("zero"));
        var ring = new Order(1, 2);
        ring.next = ring;
        var itself = new ArrayList<Object>();
        itself.add(itself);
        var million = new ArrayList<>(nCopies(1_000_000, 7));
        var basket = new Basket();
        basket.add("egg");
        var three = List.of(1, 2, 3);
        var wrapped = new ArrayDeque<>(List.of(2, 3));
        wrapped.addFirst(1);
        var front = new ConcurrentLinkedDeque<>(List.of(2, 3));
        front.addFirst(1);
        Object[] sequences = {three, wrapped, front, new LinkedList<>(three), new Vector<>(three), Arrays.asList(1, 2, 3),
            new ArrayList<>(List.of(0, 1, 2, 3, 4)).subList(1, 4), new CopyOnWriteArrayList<>(three), new HashSet<>(three),
            new LinkedHashSet<>(three), new TreeSet<>(three), new PriorityQueue<>(three), new ConcurrentLinkedQueue<>(three),
            new LinkedBlockingQueue<>(three), new LinkedBlockingDeque<>(three), new ArrayBlockingQueue<>(5, true, three),
            new LinkedTransferQueue<>(three), new ConcurrentSkipListSet<>(three), new CopyOnWriteArraySet<>(three),
            Collections.unmodifiableList(new ArrayList<>(three)), Collections.synchronizedSet(new TreeSet<>(three)),
            new TreeMap<>(Map.of(7, 1, 8, 2, 9, 3)).values(), new HashMap<>(Map.of(1, 0, 2, 0, 3, 0)).keySet()};
        var one = Map.of(Size.SMALL, "s");
        var properties = new Properties();
        properties.putAll(one);
        Object[] maps = {one, properties, new HashMap<>(one), new LinkedHashMap<>(one), new TreeMap<>(one), new EnumMap<>(one),
            new Hashtable<>(one), new IdentityHashMap<>(one), new WeakHashMap<>(one), new ConcurrentHashMap<>(one),
            new ConcurrentSkipListMap<>(one), Collections.unmodifiableMap(one), Collections.singletonMap(Size.SMALL, "s")};
        var small = List.of(List.of(), List.of(1), Set.of(1), Map.of(), EnumSet.of(Size.LARGE), new HashMap<>(), new int[0]);
        var unordered = List.of(Set.of(1, 2, 3), Map.of("a", 1, "b", 2));
        System.out.println("shown"); // mark: show
    }

    void work(T extra) {
        List<Order> orders = new ArrayList<>(List.of(new Order(1, 5), new Order(2, 7)));
        Map<String, Integer> stock = new TreeMap<>(Map.of("egg", 12));
        Object thing = "text";
        String name = "egg";
        Order none = null;
        Integer boxed = 1000;
        int[] counts = {1, 2, 3};
        int total = 10;
        byte small = 127;
        System.out.println("working"); // mark: work
        System.out.println("total " + total + ", rate " + rate);
        int bonus = 4;
        IntSupplier lambda = () -> {
            return bonus + orders.size(); // mark: lambda
        };
        IntSupplier inner = new IntSupplier() {
            private int calls = 1;

            @Override
            public int getAsInt() {
                return bonus + rate + calls + orders.size(); // mark: inner
            }
        };
        lambda.getAsInt();
        inner.getAsInt();
    }

    static void block() throws InterruptedException {
        CountDownLatch held = new CountDownLatch(1);
        CountDownLatch done = new CountDownLatch(1);
        Thread holder = new Thread(() -> {
            synchronized (LOCK) {
                held.countDown();
                try {
                    done.await(5, SECONDS);
                } catch (InterruptedException error) {
                    throw new IllegalStateException(error);
                }
            }
        });
        holder.start();
        held.await();
        done.countDown(); // mark: block
        holder.join();
    }
}
