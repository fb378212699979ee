import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Phaser;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** Programs that do not end. The argument chooses one, which prints a line once it has begun. */
public class Hangs {
    static final Object accounts = new Object();
    static final Object audit = new Object();
    static final ReentrantLock ledger = new ReentrantLock();
    static final Phaser both = new Phaser(2);

    static void pay(int cents) {
        synchronized (accounts) {
            both.arriveAndAwaitAdvance();
            ledger.lock(); // mark: pay
        }
    }

    static void refund(int cents) {
        ledger.lock();
        both.arriveAndAwaitAdvance();
        synchronized (accounts) { // mark: refund
            synchronized (audit) {
                System.out.println(cents);
            }
        }
    }

    static void spin(int left) {
        int stride = 0;
        while (left > 0) { // mark: spin
            left -= stride;
        }
    }

    static long count(long limit) {
        long sum = 0;
        for (long i = 0; i < limit; i++) {
            sum += i % 7;
        }
        return sum;
    }

    static void virtual(Runnable work) throws Exception {
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
    }

    static void cross(Object first, Object second) {
        synchronized (first) {
            both.arriveAndAwaitAdvance();
            synchronized (second) {
                System.out.println("through");
            }
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        switch (args[0]) {
            case "deadlock" -> {
                new Thread(() -> refund(5), "refunder").start();
                pay(7);
            }
            case "virtual" -> {
                virtual(() -> cross(accounts, audit));
                virtual(() -> cross(audit, accounts));
                new CountDownLatch(1).await();
            }
            case "abandoned" -> {
                Thread leaver = new Thread(ledger::lock);
                leaver.start();
                leaver.join();
                ledger.lock();
            }
            case "starved" -> {
                ExecutorService pool = Executors.newSingleThreadExecutor();
                pool.submit(() -> pool.submit(() -> 1).get()).get();
            }
            case "timer" -> Executors.newScheduledThreadPool(1).schedule(() -> 1, 1, TimeUnit.HOURS).get();
            case "spin" -> spin(3);
            case "slow" -> count(Long.MAX_VALUE);
            case "sleep" -> Thread.sleep(3_600_000);
            default -> System.out.println(new java.util.Scanner(System.in).nextLine()); // mark: input
        }
    }
}
