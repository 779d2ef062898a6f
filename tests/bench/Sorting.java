import java.util.Random;
import java.util.stream.Collectors;

/** For each line of input, sorts and formats some numbers, and prints the seconds that took. */
public class Sorting {
    static volatile int sink;

    static void work() {
        sink = new Random(1).ints(5_000).boxed().sorted().map(number -> String.format("%x", number))
            .collect(Collectors.groupingBy(text -> text.charAt(0))).size();
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        while (System.in.read() >= 0) {
            long start = System.nanoTime();
            for (int i = 0; i < 40; i++) work();
            System.out.println((System.nanoTime() - start) / 1e9);
        }
    }
}
