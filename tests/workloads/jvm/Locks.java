// Threads that wait for each kind of lock, and the VM's own account of that. Java 8 source.
// Output: "WAIT <thread> <lock's class> <holder>" for each, and then "READY".
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class Locks {
    static class Account {}

    static final List<Thread> BLOCKED = new ArrayList<>();

    interface Body { void run() throws Exception; }

    static Thread start(String name, Body body) {
        Thread thread = new Thread(() -> {
            try {
                body.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.start();
        return thread;
    }

    static void holding(Object lock, Body body) throws Exception {
        if (lock instanceof Lock) {
            ((Lock) lock).lock();
            body.run();
        } else {
            synchronized (lock) { body.run(); }
        }
    }

    /** Each thread takes its own lock, and then the next one's. */
    static void cycle(String name, Object... locks) throws Exception {
        CountDownLatch taken = new CountDownLatch(locks.length);
        for (int i = 0; i < locks.length; i++) {
            Object own = locks[i], next = locks[(i + 1) % locks.length];
            BLOCKED.add(start(name + i, () -> holding(own, () -> {
                taken.countDown();
                while (taken.getCount() > 0) Thread.sleep(1);
                holding(next, () -> {});
            })));
        }
        taken.await();
    }

    public static void main(String[] args) throws Exception {
        Object first = new Account(), signal = new Object();
        cycle("pair", first, new Account());
        cycle("mixed", new ReentrantLock(), new Account(), new ReentrantReadWriteLock().writeLock());
        BLOCKED.add(start("behind-the-pair", () -> holding(first, () -> {})));

        Thread notified = start("notified", () -> holding(signal, signal::wait));
        start("idle", () -> { Object own = new Object(); holding(own, own::wait); });
        while (notified.getState() != Thread.State.WAITING) Thread.sleep(1);
        start("sleeper", () -> holding(signal, () -> { signal.notify(); Thread.sleep(1 << 30); }));
        while (notified.getState() != Thread.State.BLOCKED) Thread.sleep(1);
        BLOCKED.add(notified);

        ThreadMXBean vm = ManagementFactory.getThreadMXBean();
        for (Thread thread : BLOCKED) {
            ThreadInfo info;
            while ((info = vm.getThreadInfo(thread.getId())).getLockOwnerName() == null) Thread.sleep(1);
            System.out.println("WAIT " + thread.getName() + " " + info.getLockInfo().getClassName()
                               + " " + info.getLockOwnerName());
        }
        System.out.println("READY");
    }
}
