// Sleeps again and again, which the JVM does on a futex. The argument is in milliseconds.
public class Dozer {
    static void doze(long time) throws InterruptedException { Thread.sleep(time); }

    public static void main(String[] args) throws InterruptedException {
        long time = Long.parseLong(args[0]);
        System.out.println("READY");
        while (true) doze(time);
    }
}
