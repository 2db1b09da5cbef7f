import java.lang.reflect.Field;

/** Writes to address zero inside the JVM, which then leaves an hs_err file. */
public class Crash {
    public static void main(String[] arguments) throws Exception {
        Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((sun.misc.Unsafe) field.get(null)).putAddress(0, 0);
    }
}
