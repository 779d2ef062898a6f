package acme;

import java.lang.invoke.MethodHandles;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Threads that stand still under each kind of frame, for jstack and dwell to compare. */
public class Parked {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile long sink;

    static class Base {
        int size() {
            return 1;
        }
    }

    /** Loading it makes the code that inlined Base.size() invalid. */
    static class Late extends Base {
        int size() {
            return 2;
        }
    }

    static final Base[] BASES = {new Base()};

    static int größe(boolean stops) {
        if (stops) LockSupport.parkNanos(sink);
        return 1;
    }

    static int middle(boolean stops) {
        return größe(stops) + 1;
    }

    static int compiled(boolean stops) {
        return middle(stops) + 1;
    }

    static int deoptimised(boolean stops) {
        int size = BASES[0].size();
        return middle(stops) + size;
    }

    static int deep(int depth) throws Exception {
        if (depth > 0) return deep(depth - 1) + 1;
        Thread.sleep(600_000);
        return 0;
    }

    static Thread start(String name, Callable<?> work) throws Exception {
        Thread thread = new Thread(() -> {
            try {
                while (true) work.call();
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 30_000; i++) {
            compiled(i % 2 == 0);
            deoptimised(i % 2 == 0);
        }
        sink = Long.MAX_VALUE / 2;
        start("condition: in compiled code", () -> compiled(true));
        start("condition: in code made invalid", () -> deoptimised(true));
        MethodHandles.lookup().findClass("acme.Parked$Late").getDeclaredConstructor().newInstance();
        Thread sleeper = start("timer: 300 frames deep", () -> deep(300));
        start("timer: by reflection, ☃ 𝄞", () -> Parked.class.getDeclaredMethod("deep", int.class).invoke(null, 1));
        start("join: another thread", () -> { sleeper.join(); return 0; });
        var pool = Executors.newSingleThreadExecutor(work -> new Thread(work, "condition: an idle pool"));
        pool.submit(() -> {}).get();
        start("condition: Object.wait", () -> { synchronized (pool) { pool.wait(); return 0; } });
        LOCK.lock();
        synchronized (MONITOR) {
            start("lock: synchronized", () -> { synchronized (MONITOR) { return 0; } });
            start("lock: a ReentrantLock", () -> { LOCK.lock(); return 0; });
            System.out.println("ready");
            System.in.read();
            System.exit(0);
        }
    }
}
