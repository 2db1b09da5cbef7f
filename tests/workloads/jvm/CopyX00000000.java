// The class that Churn copies.
public class CopyX00000000 implements java.util.function.LongUnaryOperator {
    static long work(long x) { for (int i = 0; i < 300; i++) x = x * 31 + (x >>> 7); return x; }
    public long applyAsLong(long x) { for (int i = 0; i < 20000; i++) x = work(x); return x; }
}
