package acme;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.function.LongUnaryOperator;

/**
 * Usage: Shapes MILLISECONDS LIBRARY. Spends that much CPU time in each shape of code, and prints
 * what its own clock measured. The test knows which method calls which.
 */
public class Shapes {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static final MethodHandle HANDLE;
    static volatile long sink;
    static volatile Object kept;

    static {
        try {
            MethodType type = MethodType.methodType(long.class, long.class);
            HANDLE = MethodHandles.lookup().findStatic(Shapes.class, "handled", type);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    static long light(long sum) {
        for (long i = 0; i < 1000; i++) sum = sum * 31 + (i ^ sum >> 7);
        return sum;
    }

    static long heavy(long sum) {
        for (long i = 0; i < 3000; i++) sum = sum * 31 + (i ^ sum >> 7);
        return sum;
    }

    static long inlining(long sum) {
        for (int i = 0; i < 100; i++) sum = heavy(light(sum));
        return sum;
    }

    /** Nearly all of its time is in prologues, epilogues, adapters and dispatch stubs. */
    static long calls(long sum) {
        for (int i = 0; i < 20_000; i++) sum = STEPS[i & 3].take(sum);
        return sum;
    }

    interface Step {
        long take(long sum);
    }

    static final Step[] STEPS = {
        sum -> neverCompiled(sum, 1, 2, 3, 4, 5, 6, 7), sum -> neverInlined(sum), sum -> sum + 2, sum -> sum ^ 3
    };

    static long neverCompiled(long sum, int a, int b, int c, int d, int e, int f, int g) {
        long local = a + b + c + d + e + f + g;
        return neverInlined(sum + local);
    }

    static long neverInlined(long sum) {
        return sum * 3;
    }

    static final byte[] FROM = new byte[1 << 16], TO = new byte[1 << 16];

    static long copying(long sum) {
        for (int i = 0; i < 200; i++) System.arraycopy(FROM, 0, TO, i & 7, 60_000 + i);
        return sum;
    }

    static long allocating(long sum) {
        Object[] ring = new Object[1000];
        for (int i = 0; i < 10_000; i++) ring[i % ring.length] = new long[i & 127];
        kept = ring;
        return sum;
    }

    static long handled(long sum) {
        return light(sum);
    }

    static long handles(long sum) {
        try {
            for (int i = 0; i < 100; i++) sum = (long) HANDLE.invokeExact(sum);
        } catch (Throwable error) {
            throw new IllegalStateException(error);
        }
        return sum;
    }

    static native long outward(long sum);

    static long inward(long sum) {
        return light(sum);
    }

    static long crossing(long sum) {
        return outward(sum);
    }

    static long thrower(long sum, int depth) {
        if (depth == 0) throw new IllegalArgumentException();
        return thrower(sum, depth - 1) + 1;
    }

    static long throwing(long sum) {
        for (int i = 0; i < 100; i++) {
            try {
                sum = thrower(sum, 5);
            } catch (IllegalArgumentException expected) {
                sum++;
            }
        }
        return sum;
    }

    static void spend(String name, long nanoseconds, LongUnaryOperator shape) {
        long start = CLOCK.getCurrentThreadCpuTime(), spent = 0;
        while (spent < nanoseconds) {
            sink = shape.applyAsLong(sink);
            spent = CLOCK.getCurrentThreadCpuTime() - start;
        }
        System.out.println("time " + name + " " + spent);
    }

    static void run(String name, long nanoseconds, LongUnaryOperator shape) throws Exception {
        Thread thread = new Thread(() -> spend(name, nanoseconds, shape), "the thread that is " + name);
        thread.start();
        thread.join();
    }

    public static void main(String[] arguments) throws Exception {
        long each = Long.parseLong(arguments[0]) * 1_000_000;
        System.load(arguments[1]);
        run("inlining", 3 * each, Shapes::inlining);
        run("calls", each, Shapes::calls);
        run("copying", each, Shapes::copying);
        run("allocating", each, Shapes::allocating);
        run("handles", each, Shapes::handles);
        run("crossing", each, Shapes::crossing);
        run("throwing", each, Shapes::throwing);
        System.out.println("done");
        System.in.read();
    }
}
