// Sleeps again and again, which the JVM does on a futex.
public class Dozer {
    static void doze() throws InterruptedException { Thread.sleep(50); }

    public static void main(String[] args) throws InterruptedException {
        System.out.println("READY");
        while (true) doze();
    }
}
