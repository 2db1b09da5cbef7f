// Graal keeps the caller's frame pointer in a register in `leaf`, which has no safepoint, so its
// slot holds what `deep` or an earlier call left there. Only `via0` to `via3` call `leaf`.
public class Spills {
    static volatile int sink;

    // It has more values than there are registers, and so a frame.
    static int leaf(int x) {
        int v0 = x * 3, v1 = x * 5, v2 = x * 7, v3 = x * 9, v4 = x * 11,
            v5 = x * 13, v6 = x * 15, v7 = x * 17, v8 = x * 19, v9 = x * 21,
            v10 = x * 23, v11 = x * 25, v12 = x * 27, v13 = x * 29, v14 = x * 31,
            v15 = x * 33, v16 = x * 35, v17 = x * 37, v18 = x * 39, v19 = x * 41;
        v0 = v0 * 31 + (v7 >>> 3); v1 = v1 * 31 + (v8 >>> 3); v2 = v2 * 31 + (v9 >>> 3);
        v3 = v3 * 31 + (v10 >>> 3); v4 = v4 * 31 + (v11 >>> 3); v5 = v5 * 31 + (v12 >>> 3);
        v6 = v6 * 31 + (v13 >>> 3); v7 = v7 * 31 + (v14 >>> 3); v8 = v8 * 31 + (v15 >>> 3);
        v9 = v9 * 31 + (v16 >>> 3); v10 = v10 * 31 + (v17 >>> 3); v11 = v11 * 31 + (v18 >>> 3);
        v12 = v12 * 31 + (v19 >>> 3); v13 = v13 * 31 + (v0 >>> 3); v14 = v14 * 31 + (v1 >>> 3);
        v15 = v15 * 31 + (v2 >>> 3); v16 = v16 * 31 + (v3 >>> 3); v17 = v17 * 31 + (v4 >>> 3);
        v18 = v18 * 31 + (v5 >>> 3); v19 = v19 * 31 + (v6 >>> 3);
        v0 = v0 * 31 + (v7 >>> 3); v1 = v1 * 31 + (v8 >>> 3); v2 = v2 * 31 + (v9 >>> 3);
        v3 = v3 * 31 + (v10 >>> 3); v4 = v4 * 31 + (v11 >>> 3); v5 = v5 * 31 + (v12 >>> 3);
        v6 = v6 * 31 + (v13 >>> 3); v7 = v7 * 31 + (v14 >>> 3); v8 = v8 * 31 + (v15 >>> 3);
        v9 = v9 * 31 + (v16 >>> 3); v10 = v10 * 31 + (v17 >>> 3); v11 = v11 * 31 + (v18 >>> 3);
        v12 = v12 * 31 + (v19 >>> 3); v13 = v13 * 31 + (v0 >>> 3); v14 = v14 * 31 + (v1 >>> 3);
        v15 = v15 * 31 + (v2 >>> 3); v16 = v16 * 31 + (v3 >>> 3); v17 = v17 * 31 + (v4 >>> 3);
        v18 = v18 * 31 + (v5 >>> 3); v19 = v19 * 31 + (v6 >>> 3);
        return v0 ^ v1 ^ v2 ^ v3 ^ v4 ^ v5 ^ v6 ^ v7 ^ v8 ^ v9 ^
               v10 ^ v11 ^ v12 ^ v13 ^ v14 ^ v15 ^ v16 ^ v17 ^ v18 ^ v19;
    }

    static int deep(int n) { return n == 0 ? sink : deep(n - 1) + 1; }
    static int via0(int x) { return leaf(x); }
    static int via1(int x) { long a = x; return leaf((int) a); }
    static int via2(int x) { long a = x, b = x; return leaf((int) (a + b)); }
    static int via3(int x) { long a = x, b = x, c = x; return leaf((int) (a + b + c)); }

    public static void main(String[] args) {
        for (int i = 0; ; i++) {
            deep(12); sink = via0(i);
            deep(12); sink = via1(i);
            deep(12); sink = via2(i);
            deep(12); sink = via3(i);
            if (i == 100000) System.out.println("READY");
        }
    }
}
