import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/**
 * A pool's thread takes each task's name, as Spark's executors do: taskA() runs only under PREFIX
 * and "task-A", and taskB() under "task-B". Another thread keeps one long name.
 *
 * <p>Arguments: PREFIX, then "self" or "other" for the thread that renames. Output: "READY".
 */
public class Tasks {
    static volatile Object garbage;
    static volatile Thread worker;

    static void work(long busyMs, long idleMs) {
        for (long end = System.nanoTime() + busyMs * 1000000; System.nanoTime() < end; ) {
            garbage = new byte[64];
        }
        LockSupport.parkNanos(idleMs * 1000000);
    }

    static void taskA() { work(38, 12); }

    static void taskB() { work(38, 12); }

    static void steady() { while (true) work(5, 20); }

    public static void main(String[] arguments) throws Exception {
        new Thread(Tasks::steady, "a steady thread with a long name").start();
        ExecutorService pool = Executors.newSingleThreadExecutor(task -> worker = new Thread(task));
        pool.submit(() -> {}).get();
        for (int i = 0; ; i++) {
            boolean first = i % 2 == 0;
            Runnable rename = () -> worker.setName(arguments[0] + (first ? "task-A" : "task-B"));
            if (arguments[1].equals("self")) pool.submit(rename); else rename.run();
            pool.submit(first ? (Runnable) Tasks::taskA : Tasks::taskB).get();
            if (i == 4) System.out.println("READY");
        }
    }
}
