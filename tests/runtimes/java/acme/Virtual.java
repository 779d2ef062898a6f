package acme;

import java.lang.reflect.Method;

/** A virtual thread that works both before and after it has been off its carrier. */
public class Virtual {
    static volatile long sink;

    static void spin(long milliseconds) {
        for (long end = System.nanoTime() + milliseconds * 1_000_000; System.nanoTime() < end; )
            for (int i = 0; i < 10_000; i++) sink = sink * 31 + i;
    }

    static void fresh() {
        spin(300);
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
        ((Thread) start.invoke(null, (Runnable) Virtual::task)).join();
    }
}
