import java.util.concurrent.locks.LockSupport;

/** Sleeps of 40 ms, each after a burst of short waits. */
public class Bursts {
    static void longSleep() throws InterruptedException {
        Thread.sleep(40);
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("READY");
        System.in.read();
        for (int round = 0; round < 10; round++) {
            for (int i = 0; i < 200; i++) {
                LockSupport.parkNanos(50_000);
            }
            longSleep();
        }
        System.out.println("DONE");
        Thread.sleep(Long.MAX_VALUE);
    }
}
