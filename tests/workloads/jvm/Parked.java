// Threads that wait in every way, each with a stack of its own. Java 8 source.
// Prints each one's Thread.getStackTrace() as FRAME lines under a THREAD line, then READY.
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

public class Parked {
    static final Object HELD = new Object();
    static volatile long sink;

    static class Shape { int sides() { return 3; } }
    static class Square extends Shape { int sides() { return 4; } }

    // Compiled with inner() inlined, and on the belief that Shape has no subclass.
    static int inner(Shape shape, boolean park) {
        while (park)
            LockSupport.park();
        return shape.sides();
    }

    static int outer(Shape shape, boolean park) {
        return inner(shape, park) + 1;
    }

    static void warm() {
        for (int i = 0; i < 200000; i++)
            sink += outer(new Shape(), false) + recurse(3, false);
    }

    static int recurse(int depth, boolean park) {
        if (depth > 0)
            return recurse(depth - 1, park) + 1;
        while (park)
            LockSupport.park();
        return 0;
    }

    interface Gate { void pass(); }

    // Stays compiled while it waits, provided that Door.pass is kept from being inlined.
    static int staysCompiled(Gate gate, Shape shape) {
        int sides = inlinedInCompiled(gate);
        return sides + shape.sides();
    }

    static int inlinedInCompiled(Gate gate) {
        gate.pass();
        return 1;
    }

    static class Door implements Gate {
        volatile boolean shut;
        public void pass() {
            while (shut)
                LockSupport.park();
        }
    }

    interface Body { void run() throws Exception; }

    static class Waiter extends Thread {
        final Body body;
        final State expected;

        Waiter(String name, State expected, Body body) {
            super(name);
            this.body = body;
            this.expected = expected;
            setDaemon(true);
        }

        public void run() {
            try {
                body.run();
            } catch (Exception unexpected) {
                throw new IllegalStateException(unexpected);
            }
        }
    }

    static final List<Waiter> WAITERS = new ArrayList<>();

    static void start(String name, Thread.State expected, Body body) throws Exception {
        Waiter waiter = new Waiter(name, expected, body);
        WAITERS.add(waiter);
        waiter.start();
        while (waiter.getState() != expected)
            Thread.sleep(5);
    }

    static void startBehindDoor(String name) throws Exception {
        Door door = new Door();
        Shape shape = new Shape();
        for (int i = 0; i < 200000; i++)
            sink += staysCompiled(door, shape);
        door.shut = true;
        start(name, Thread.State.WAITING, () -> staysCompiled(door, shape));
    }

    static void étage𝒳() throws Exception {
        Thread.sleep(Long.MAX_VALUE);
    }

    public static void main(String[] args) throws Exception {
        warm();
        start("a name of more than fifteen characters", Thread.State.WAITING, () -> {
            Object monitor = new Object();
            synchronized (monitor) {
                monitor.wait();
            }
        });
        start("sleeper é 線 😀", Thread.State.TIMED_WAITING, Parked::étage𝒳);
        start("deep", Thread.State.WAITING, () -> recurse(600, true));
        start("trapped", Thread.State.WAITING, () -> outer(new Shape(), true));
        start("reflective", Thread.State.WAITING, () -> Parked.class
            .getDeclaredMethod("recurse", int.class, boolean.class).invoke(null, 2, true));
        startBehindDoor("deoptimised");
        // Loading the subclass deoptimises the frames that are waiting.
        Class.forName("Parked$Square").getDeclaredConstructor().newInstance();
        startBehindDoor("compiled");
        synchronized (HELD) {
            start("blocked", Thread.State.BLOCKED, () -> {
                synchronized (HELD) {
                    sink++;
                }
            });
            for (int i = 0; i < 3; i++)
                System.gc();
            for (Waiter waiter : WAITERS) {
                System.out.println("THREAD " + waiter.getName());
                for (StackTraceElement frame : waiter.getStackTrace())
                    System.out.println("FRAME " + frame.getClassName() + "." + frame.getMethodName()
                        + " " + frame.getFileName() + " " + frame.getLineNumber());
            }
            System.out.println("READY");
            System.in.read();
        }
    }
}
