import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Waits for input under interpreted, compiled and inlined methods. Run it with -Xbatch. */
public class Reading extends Thread {
    static final byte[] BYTE = new byte[1];

    static int inlined(FileInputStream input) throws IOException {
        return input.read(BYTE) + 1;
    }

    static int compiled(FileInputStream input) throws IOException {
        return inlined(input) + 1;
    }

    volatile Path task;

    public void run() {
        try (FileInputStream zeroes = new FileInputStream("/dev/zero")) {
            for (int i = 0; i < 20_000; i++) compiled(zeroes);
            task = Files.readSymbolicLink(Path.of("/proc/thread-self"));
            compiled(new FileInputStream(FileDescriptor.in));
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Reading reader = new Reading();
        reader.start();
        do Thread.sleep(500);
        while (reader.task == null || !reader.getStackTrace()[0].getMethodName().equals("readBytes"));
        System.out.println("...");
        for (StackTraceElement frame : reader.getStackTrace())
            System.out.println(frame.getClassName() + "." + frame.getMethodName() + ":" + Math.max(frame.getLineNumber(), 0));
        System.out.println("...\ncomplete\nready " + reader.task.getFileName());
    }
}
