import java.util.ArrayList;
import java.util.function.LongUnaryOperator;

/** Computes and then sleeps, and prints what its own clock says of each. */
class Paths {
    static final LongUnaryOperator[] STEPS = {x -> x * 31, x -> x + 7, x -> x ^ (x >> 3)};
    static volatile long sink;

    static long recurse(int depth) {
        return depth < 2 ? depth : recurse(depth - 1) + recurse(depth - 2);
    }

    static long dispatch(long value) {
        for (int i = 0; i < 300; i++) value = STEPS[i % STEPS.length].applyAsLong(value);
        return value;
    }

    static long allocate() {
        var words = new ArrayList<String>();
        for (int i = 0; i < 20; i++) words.add(Integer.toString(i * 1000));
        return String.join(",", words).hashCode();
    }

    static void compute(long until) {
        while (System.nanoTime() < until) sink += recurse(12) + dispatch(sink) + allocate();
    }

    static void nap() throws InterruptedException {
        Thread.sleep(300);
    }

    public static void main(String[] arguments) throws InterruptedException {
        long start = System.nanoTime();
        compute(start + 3_000_000_000L);
        long middle = System.nanoTime();
        nap();
        long end = System.nanoTime();
        System.out.println("time compute " + (middle - start));
        System.out.println("time nap " + (end - middle));
        Thread.sleep(20_000); // an emulated dwell lags, and can read only a JVM that is still running
    }
}
