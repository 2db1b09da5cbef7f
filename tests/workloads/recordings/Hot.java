import java.lang.management.ManagementFactory;

/** Spins in outer > leaf for a second of CPU time. */
public class Hot {
    static int sink;

    static int leaf(int x) {
        for (int i = 0; i < 2000; i++) x = x * 31 + i;
        return x;
    }

    static void outer() {
        for (int i = 0; i < 20; i++) sink = leaf(sink);
    }

    public static void main(String[] arguments) {
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < 1_000_000_000L) outer();
    }
}
