package depot;

import java.util.List;
import java.util.Scanner;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

public class Depot {
    static int made;
    static volatile long spins;
    int stock;

    int add(int amount) { // mark: header
        stock += amount; // mark: add
        return stock; // mark: added
    }

    static class Late {
        static boolean isBig(int amount) {
            return new Depot().add(amount) > 2; // mark: late
        }
    }

    static class Loud extends RuntimeException {
        Loud(Throwable cause) {
            super("loud", cause);
        }

        @Override
        public String toString() {
            made = -1;
            return "shown";
        }
    }

    static void count() {
        Depot depot = new Depot();
        int[] many = new int[5000];
        List<Integer> amounts = new java.util.ArrayList<>(List.of(1, 2, 3, 4));
        for (int amount : amounts) { // mark: loop
            depot.add(amount); // mark: call
        }
        new Depot().add(100);
        made++;
        amounts.forEach(each -> { // mark: each
            made += each; // mark: lambda
        });
        new Runnable() {
            public void run() {
                System.out.println(depot.stock + " " + many[0] + " " + amounts); // mark: inner
            }
        }.run();
        System.exit(3);
    }

    static void fail() throws Exception {
        try {
            Depot.class.getDeclaredMethod("parse").invoke(null);
        } catch (java.lang.reflect.InvocationTargetException wrapped) {
            throw new Loud(wrapped.getCause()); // mark: throw
        }
    }

    static void parse() {
        Integer.parseInt("x"); // mark: parse
    }

    static void dereference() {
        String name = null;
        try {
            name.length(); // mark: null
        } finally {
            made++;
        }
    }

    static void race() throws Exception {
        Thread[] threads = new Thread[4];
        for (int index = 0; index < threads.length; index++) {
            int amount = index;
            threads[index] = new Thread(() -> new Depot().add(amount));
            threads[index].start();
        }
        for (Thread each : threads) {
            each.join();
        }
    }

    static void deadlock() throws Exception {
        ReentrantLock lock = new ReentrantLock();
        Object monitor = new Object();
        CountDownLatch both = new CountDownLatch(1);
        lock.lock();
        Thread other = new Thread(() -> {
            synchronized (monitor) {
                both.countDown();
                lock.lock();
            }
        }, "other");
        other.start();
        both.await();
        Thread main = Thread.currentThread();
        new Thread(() -> {
            while (main.getState() != Thread.State.BLOCKED || other.getState() != Thread.State.WAITING) {
                Thread.yield();
            }
            System.out.println("stuck");
        }).start();
        synchronized (monitor) {
            made++;
        }
    }

    static void pool() {
        ExecutorService pool = Executors.newFixedThreadPool(1);
        pool.submit(Depot::parse);
        pool.execute(() -> {
            throw new Loud(null); // mark: task
        });
        pool.shutdown();
    }

    static void slow() {
        Set<Object> sorted = new TreeSet<>((one, other) -> new Depot().add(1));
        Scanner in = new Scanner(System.in);
        in.forEachRemaining(sorted::add); // mark: slow
    }

    static void spin() {
        while (true) {
            if (spins++ == 0) {
                System.out.println("spinning");
            }
        }
    }

    static void echo() {
        System.out.println("ready");
        for (Scanner in = new Scanner(System.in); in.hasNextInt(); ) {
            System.out.println(new Depot().add(in.nextInt()));
        }
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "count" -> count();
            case "fail" -> fail();
            case "null" -> dereference();
            case "race" -> race();
            case "deadlock" -> deadlock();
            case "pool" -> pool();
            case "slow" -> slow();
            case "spin" -> spin();
            default -> echo();
        }
    }
}
