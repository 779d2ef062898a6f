package acme;

import java.lang.reflect.Method;

/** Virtual threads that work both before and after they have changed carriers. */
public class Virtual {
    static volatile long sink;

    static void spin(long milliseconds) {
        for (long end = System.nanoTime() + milliseconds * 1_000_000; System.nanoTime() < end; )
            for (int i = 0; i < 10_000; i++) sink = sink * 31 + i;
    }

    static void fresh() {
        spin(100);
    }

    static void resumed(int depth) {
        if (depth > 0) {
            resumed(depth - 1);
            return;
        }
        for (int i = 0; i < 300; i++) {
            Thread.yield();
            spin(1);
        }
    }

    static void task() {
        fresh();
        resumed(20);
    }

    public static void main(String[] arguments) throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        Thread[] threads = new Thread[3];
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "2");
        for (int i = 0; i < threads.length; i++)
            threads[i] = (Thread) start.invoke(null, (Runnable) Virtual::task);
        for (Thread thread : threads) thread.join();
    }
}
