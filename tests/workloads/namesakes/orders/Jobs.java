package orders;

public class Jobs {
    public static void churn(Runnable work) {
        work.run();
    }
}
