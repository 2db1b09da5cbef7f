import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** One thread for each way of waiting. Those named "lock_..." want what the main thread holds. */
public class Waiters {
    static final Object monitor = new Object(), signal = new Object();
    static final ReentrantLock lock = new ReentrantLock();

    static void enter() {
        synchronized (monitor) {
            System.out.println("entered");
        }
    }

    static void await() {
        synchronized (signal) {
            try {
                signal.wait();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    static ExecutorService pool(String name) {
        return Executors.newSingleThreadExecutor(task -> new Thread(task, name));
    }

    public static void main(String[] arguments) throws Exception {
        lock.lock();
        synchronized (monitor) {
            new Thread(Waiters::enter, "lock_monitor").start();
            new Thread(Waiters::await, "idle_wait").start();
            pool("lock_reentrant").execute(() -> lock.lock());
            ExecutorService idle = pool("idle_pool");
            idle.submit(() -> 0).get();
            System.out.println("READY");
            System.in.read();
            idle.shutdown();
        }
    }
}
