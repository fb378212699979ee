import java.util.concurrent.CountDownLatch;

public class Virtual {
    static void work(int amount) {
        int twice = amount * 2; // mark: work
        throw new IllegalStateException("at " + twice); // mark: throw
    }

    public static void main(String[] args) throws Exception {
        CountDownLatch never = new CountDownLatch(1);
        Thread parked = Thread.ofVirtual().name("parked").start(() -> {
            try {
                never.await();
            } catch (InterruptedException stopped) {
                return;
            }
        });
        while (parked.getState() != Thread.State.WAITING) {
            Thread.yield();
        }
        Thread.ofVirtual().name("worker").start(() -> work(4)).join();
    }
}
