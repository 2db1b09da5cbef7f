import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * Usage: Allocating objects|large|faults ROUNDS. heavy() has three times the bytes or page faults of
 * light(). It prints READY, and runs once for each line of input. Each time it prints the bytes
 * that the VM says it allocated, and the thread's CPU time in seconds.
 */
public class Allocating {
    static volatile Object sink;
    static final List<ByteBuffer> kept = new ArrayList<>();
    static final Random random = new Random(1);
    static String mode;

    static void act(int units, int size) {
        if (mode.equals("faults")) {
            kept.add(ByteBuffer.allocateDirect(units * 409600));
        } else if (mode.equals("large")) {
            sink = new byte[units * 2_000_000];
        } else {
            // The amounts vary, so that buffers don't run out in step with the loop.
            for (int i = units * (50_000 + random.nextInt(100_000)) / size; i > 0; i--)
                sink = new byte[size - 16];
        }
    }

    static void heavy() {
        act(3, 1024);
    }

    static void light() {
        act(1, 64);
    }

    public static void main(String[] arguments) throws Exception {
        com.sun.management.ThreadMXBean threads =
            (com.sun.management.ThreadMXBean) java.lang.management.ManagementFactory.getThreadMXBean();
        long id = Thread.currentThread().getId();
        mode = arguments[0];
        System.out.println("READY");
        while (System.in.read() >= 0) {
            long bytes = threads.getThreadAllocatedBytes(id);
            long time = threads.getCurrentThreadCpuTime();
            for (int round = Integer.parseInt(arguments[1]); round > 0; round--) {
                heavy();
                light();
            }
            bytes = threads.getThreadAllocatedBytes(id) - bytes;
            time = threads.getCurrentThreadCpuTime() - time;
            System.out.println("DONE " + bytes + " " + time / 1e9);
        }
    }
}
