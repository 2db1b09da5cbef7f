import java.util.concurrent.Semaphore;

/** Parks a thread in each of several methods that share a name. */
public class Main {
    static final Semaphore arrived = new Semaphore(0);

    static void park() {
        arrived.release();
        new Semaphore(0).acquireUninterruptibly();
    }

    public static void main(String[] arguments) {
        new Thread(() -> orders.Jobs.churn(Main::park)).start();
        new Thread(() -> users.Jobs.churn(Main::park)).start();
        arrived.acquireUninterruptibly(2);
        System.out.println("READY");
    }
}
