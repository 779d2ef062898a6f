import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** A thread for each way to wait in Java, named after its class, and then some arithmetic. */
class Waits {
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();

    static Thread start(String name, Callable<?> wait) {
        Thread thread = new Thread(() -> {
            try {
                wait.call();
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static long leaf(long sum) {
        for (int i = 0; i < 10_000; i++) sum = sum * 31 + i;
        return sum;
    }

    static long middle(long sum) {
        return leaf(sum) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        var pool = Executors.newSingleThreadExecutor(work -> new Thread(work, "condition:pool"));
        pool.submit(() -> {}).get();
        lock.lock();
        synchronized (monitor) {
            Thread sleeper = start("timer", () -> { Thread.sleep(600_000); return 0; });
            start("lock", () -> { synchronized (monitor) { return 0; } });
            start("lock:reentrant", () -> { lock.lock(); return 0; });
            start("join", () -> { sleeper.join(); return 0; });
            start("condition", () -> { synchronized (pool) { pool.wait(); return 0; } });
            long sum = 0;
            for (int i = 0; i < 100_000; i++) sum = middle(sum);
            System.out.println(sum);
            Thread.sleep(2500); // for a sweep to find each wait while its frames can still be read
            System.exit(0);
        }
    }
}
