// Hot code that the JIT inlines and keeps no record of. Java 8 source.
// Usage: Unrecorded loop|copy, with `outer` and `cheap` kept from being inlined
public class Unrecorded {
    static int sink;
    static final int[] FROM = new int[200000], TO = new int[200000];

    static int hot(int x) { for (int i = 0; i < 900; i++) x = x * 31 + (x >>> 3) + i; return x; }
    static void copy() { System.arraycopy(FROM, 0, TO, 0, FROM.length); }
    static void cheap() { sink++; }

    static void outer(boolean loops) {
        if (loops) sink = hot(sink); else copy(); // all of the time
        cheap();
    }

    public static void main(String[] args) {
        boolean loops = args[0].equals("loop");
        System.out.println("READY");
        while (true) outer(loops);
    }
}
