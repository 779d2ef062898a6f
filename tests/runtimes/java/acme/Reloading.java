package acme;

import java.nio.charset.StandardCharsets;

/**
 * Usage: Reloading SECONDS. Loads, compiles and unloads one class after another, alike but for
 * their names, so that each takes the memory of an earlier one. The class Plugin0000007 is only
 * ever called from odd(), and Plugin0000008 from even().
 */
public class Reloading extends ClassLoader {
    public static class Plugin0000000 implements Runnable {
        public static volatile long sink;

        static long work(long sum) {
            for (int i = 0; i < 100; i++) sum = sum * 31 + i;
            return sum;
        }

        public void run() {
            for (int i = 0; i < 100_000; i++) sink = work(sink);
        }
    }

    static void even(Runnable plugin) {
        plugin.run();
    }

    static void odd(Runnable plugin) {
        plugin.run();
    }

    Runnable load(String template, int number) throws Exception {
        String text = template.replace("Plugin0000000", String.format("Plugin%07d", number));
        byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);
        return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Reloading.class.getResourceAsStream("Reloading$Plugin0000000.class").readAllBytes();
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000;
        for (int number = 1; number <= 30 || System.nanoTime() < end; number++) {
            if (number % 2 == 0) even(new Reloading().load(template, number));
            else odd(new Reloading().load(template, number));
            if (number % 3 == 0) System.gc();
        }
    }
}
