// Programs that keep a thread in one awkward part of the VM. Java 8 source.
// Usage: Scenes jni|adapters|throws|allocates|osr
//
//   jni        jni > down > (C) > up > down > (C) > up > spin
//   adapters   adapters > ping > pong > ping ..., with arguments on the stack; exclude one of the
//              two from compilation, and every call and return crosses an adapter
//   throws     catcher > middle > thrower, which throws
//   allocates  allocates > link, which keeps the collector's barriers busy
//   osr        osr, one endless loop that is compiled while it runs
public class Scenes {
    static volatile long sink;
    static final RuntimeException FAILURE = new RuntimeException();

    static long spin(long x) { for (int i = 0; i < 4000; i++) x = x * 31 + (x >>> 7); return x; }
    static native long down(long x, int depth);
    static long up(long x, int depth) { return depth == 0 ? spin(x) : down(x, depth - 1); }
    static void jni() { while (true) sink = down(sink, 1); }

    static long ping(int depth, long a, long b, long c, long d, long e, long f, long g, long h) {
        return depth == 0 ? a + h : pong(depth - 1, b, c, d, e, f, g, h, a) + 1;
    }
    static long pong(int depth, long a, long b, long c, long d, long e, long f, long g, long h) {
        return ping(depth, b, c, d, e, f, g, h, a) + 1;
    }
    static void adapters() { while (true) sink = ping(3, sink, 1, 2, 3, 4, 5, 6, 7); }

    static long thrower(long x) { if ((x & 1) == 0) throw FAILURE; return x; }
    static long middle(long x) { return thrower(x) + 1; }
    static void catcher() {
        for (long i = 0; ; i++) {
            try {
                sink = middle(i);
            } catch (RuntimeException expected) {
                sink = 0;
            }
        }
    }

    static final Object[][] LIVE = new Object[200000][];
    static void link(int i) {
        Object[] other = LIVE[(int) (i * 7919L % LIVE.length)];
        LIVE[i] = new Object[] { new byte[64], other == null ? null : other[0] };
    }
    static void allocates() { while (true) for (int i = 0; i < LIVE.length; i++) link(i); }

    static void osr() {
        for (long i = 0, x = 1; ; i++) { x = x * 31 + (x >>> 7); if (i % 4096 == 0) sink = x; }
    }

    public static void main(String[] args) {
        System.loadLibrary("upcalls");
        // By now the thread's name has to be followed to wherever the collector has put it.
        for (int i = 0; i < 2; i++) System.gc();
        System.out.println("READY");
        switch (args[0]) {
        case "jni": jni(); break;
        case "adapters": adapters(); break;
        case "throws": catcher(); break;
        case "allocates": allocates(); break;
        default: osr();
        }
    }
}
