// Virtual threads, made by reflection so that this is Java 8 source.
// Usage: Virtual parked|busy
//
//   parked  prints "THREAD <name>" and "FRAME <class.method> <file> <line>" for each parked thread
//   busy    "left" only runs left(), and a thread with no name, whose number is printed, right()
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class Virtual {
    static volatile long sink;
    static final List<Thread> PARKED = new CopyOnWriteArrayList<>();
    static final Lock HELD = new ReentrantLock();

    static ThreadFactory factory(String name) throws Exception {
        Class<?> builder = Class.forName("java.lang.Thread$Builder");
        Object made = Thread.class.getMethod("ofVirtual").invoke(null);
        if (name != null) builder.getMethod("name", String.class).invoke(made, name);
        return (ThreadFactory) builder.getMethod("factory").invoke(made);
    }

    static long inlined(boolean parks, long x) {
        while (parks) LockSupport.park();
        return x + 1;
    }

    static long compiled(boolean parks, long a, long b, long c, long d, long e, long f, long g) {
        return inlined(parks, a + b + c + d + e + f + g);
    }

    static void descend(int depth) {
        if (depth % 50 == 0) Thread.yield(); // so that its frames are frozen in several parts
        if (depth > 0) descend(depth - 1);
        else sink = compiled(true, 1, 2, 3, 4, 5, 6, 7);
    }

    static Runnable listed(Runnable body) {
        return () -> { PARKED.add(Thread.currentThread()); body.run(); };
    }

    static void parked() throws Exception {
        for (int i = 0; i < 20000; i++) sink = compiled(false, i, 2, 3, 4, 5, 6, 7);
        HELD.lock();
        factory("deep").newThread(listed(() -> descend(120))).start();
        factory("locked-out").newThread(listed(HELD::lock)).start();
        ExecutorService pool = (ExecutorService) Executors.class
            .getMethod("newThreadPerTaskExecutor", ThreadFactory.class).invoke(null, factory(null));
        for (int i = 0; i < 100; i++) pool.execute(listed(() -> descend(1)));
        while (PARKED.size() < 102) Thread.sleep(1);
        for (Thread thread : PARKED)
            while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
        System.gc();
        for (Thread thread : PARKED) {
            String name = thread.getName();
            System.out.println("THREAD " + (name.isEmpty() ? "VirtualThread[#" + thread.getId() + "]" : name));
            for (StackTraceElement frame : thread.getStackTrace())
                System.out.println("FRAME " + frame.getClassName() + "." + frame.getMethodName() + " "
                                   + frame.getFileName() + " " + frame.getLineNumber());
        }
        System.out.println("READY");
        System.in.read();
        pool.shutdown();
    }

    static long spin(long x) { for (int i = 0; i < 100000; i++) x = x * 31 + (x >>> 7); return x; }
    static void left() { sink = spin(sink); }
    static void right() { sink = spin(sink); }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("parked")) {
            parked();
            return;
        }
        factory("left").newThread(() -> { while (true) { left(); Thread.yield(); } }).start();
        Thread unnamed = factory(null).newThread(() -> { while (true) { right(); Thread.yield(); } });
        unnamed.start();
        System.out.println("READY " + unnamed.getId());
        unnamed.join();
    }
}
