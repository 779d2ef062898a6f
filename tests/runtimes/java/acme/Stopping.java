package acme;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;

/** A thread that only computes, and is stopped by the collections that another asks for. */
public class Stopping {
    static volatile boolean started, done;
    static volatile long sink;

    static long offCpu() {
        return System.nanoTime() - ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static long collected() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream()
                .mapToLong(GarbageCollectorMXBean::getCollectionTime)
                .sum();
    }

    static void standBy() {
        started = true;
        while (!done) sink++;
    }

    public static void main(String[] arguments) throws Exception {
        Object[] live = new Object[3_000_000];
        for (int i = 0; i < live.length; i++) live[i] = new int[1];
        long[] stopped = {0};
        Thread bystander = new Thread(() -> {
            long start = offCpu();
            standBy();
            stopped[0] = offCpu() - start;
        }, "bystander");

        bystander.start();
        while (!started) Thread.sleep(1);
        long before = collected();
        for (int i = 0; i < 5; i++) {
            System.gc();
            Thread.sleep(20);
        }
        long milliseconds = collected() - before;
        done = true;
        bystander.join();
        sink += live.length;
        System.out.println("time collected " + milliseconds * 1_000_000);
        System.out.println("time stopped " + stopped[0]);
    }
}
