import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;

/** Run from source, which keeps the compilers busy. Makes garbage, rests, and prints its times. */
public class Cases {
    static final Object[] kept = new Object[500_000];

    static long collectingMillis() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream()
                .mapToLong(collector -> collector.getCollectionTime())
                .sum();
    }

    /** The kernel's count for each of the JIT compilers' threads. */
    static void printCompilersCpuTime() throws Exception {
        for (Path task : Files.list(Path.of("/proc/self/task")).toList()) {
            if (Files.readString(task.resolve("comm")).contains("CompilerThre")) {
                System.out.println("time compile " + Files.readString(task.resolve("schedstat")).split(" ")[0]);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        while (collectingMillis() < 1000) {
            for (int i = 0; i < kept.length; i++) {
                kept[i] = new int[4];
            }
        }
        Thread.sleep(1000);
        System.out.println("time counted_from " + System.currentTimeMillis() * 1_000_000);
        printCompilersCpuTime();
        System.out.println("time counted_to " + System.currentTimeMillis() * 1_000_000);
        System.out.println("time gc " + collectingMillis() * 1_000_000);
    }
}
