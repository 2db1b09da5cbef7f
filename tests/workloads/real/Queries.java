import org.apache.spark.sql.SparkSession;

/** Plans and runs Spark SQL queries for ever. Each has new constants, and so new generated code. */
public class Queries {
    public static void main(String[] arguments) {
        SparkSession spark = SparkSession.builder().master("local[1]")
            .config("spark.ui.enabled", false).config("spark.sql.shuffle.partitions", 2)
            .config("spark.driver.host", "127.0.0.1").config("spark.log.level", "ERROR")
            .getOrCreate();
        for (int turn = 0;; turn++) {
            spark.sql("select id % " + (100 + turn) + " as k, count(*), max(md5(string(id))) "
                + "from range(300000) group by k order by 3 limit 5").collectAsList();
            if (turn == 5)
                System.out.println("READY");
        }
    }
}
