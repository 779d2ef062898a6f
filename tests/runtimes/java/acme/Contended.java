package acme;

import java.util.concurrent.locks.ReentrantLock;

/** For each kind of lock, one thread works while it holds it, and another waits for it. */
public class Contended {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();

    static void hold(Runnable wait) throws InterruptedException {
        Thread waiter = new Thread(wait);
        waiter.start();
        while (waiter.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
        Virtual.spin(400);
    }

    static void holdMonitor() throws InterruptedException {
        synchronized (MONITOR) {
            hold(Contended::awaitMonitor);
        }
    }

    static void awaitMonitor() {
        synchronized (MONITOR) {
            Virtual.sink++;
        }
    }

    static void holdLock() throws InterruptedException {
        LOCK.lock();
        hold(Contended::awaitLock);
        LOCK.unlock();
    }

    static void awaitLock() {
        LOCK.lock();
    }

    static int recurse(int depth) throws InterruptedException {
        if (depth > 0) return recurse(depth - 1) + 1;
        Thread.sleep(300);
        return 0;
    }

    public static void main(String[] arguments) throws Exception {
        holdMonitor();
        holdLock();
        recurse(10_000);
        Thread.sleep(1500); // a stack that is first read once the JVM has gone is truncated
    }
}
