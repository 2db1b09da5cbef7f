// Loads copies of one class under new names, runs each until it is compiled, and unloads it, so that
// both its code and its metadata are soon another's. Java 8 source.
//
//   main > viaA > CopyA00000000.applyAsLong > work, and likewise for B and C
//
// All copies are alike but for their names, and the via method that never goes says which is right.
import java.io.DataInputStream;
import java.io.InputStream;
import java.util.function.LongUnaryOperator;

public class Churn {
    static volatile long sink;

    static class Loader extends ClassLoader {
        LongUnaryOperator copy(byte[] template, String name) throws Exception {
            byte[] bytes = new String(template, "ISO-8859-1").replace("CopyX00000000", name)
                .getBytes("ISO-8859-1");
            return (LongUnaryOperator) defineClass(name, bytes, 0, bytes.length)
                .getConstructor().newInstance();
        }
    }

    static void viaA(LongUnaryOperator copy) { sink = copy.applyAsLong(sink); }
    static void viaB(LongUnaryOperator copy) { sink = copy.applyAsLong(sink); }
    static void viaC(LongUnaryOperator copy) { sink = copy.applyAsLong(sink); }

    public static void main(String[] args) throws Exception {
        InputStream file = Churn.class.getResourceAsStream("CopyX00000000.class");
        byte[] template = new byte[file.available()];
        new DataInputStream(file).readFully(template);
        int collectEvery = Integer.parseInt(args[0]);
        System.out.println("READY");
        for (int i = 0; ; i++) {
            String name = "Copy" + (char) ('A' + i % 3) + Integer.toString(100000000 + i).substring(1);
            LongUnaryOperator copy = new Loader().copy(template, name);
            if (i % 3 == 0) viaA(copy); else if (i % 3 == 1) viaB(copy); else viaC(copy);
            copy = null;
            if (i % collectEvery == 0) System.gc();
        }
    }
}
