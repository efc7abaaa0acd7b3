import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/**
 * Runs a file of Flink SQL statements, separated by blank lines, in a local mini cluster that listens on loopback only.
 * The last statement is a job. The program ends when that fails.
 */
public class RunSql {
    public static void main(String[] args) throws Exception {
        TableEnvironment tables = TableEnvironment.create(Configuration.fromMap(Map.of(
                "parallelism.default", "1",
                "restart-strategy.type", "none",
                "rest.address", "127.0.0.1",
                "rest.bind-address", "127.0.0.1",
                "rest.bind-port", "0",
                "jobmanager.rpc.address", "127.0.0.1",
                "jobmanager.bind-host", "127.0.0.1",
                "taskmanager.host", "127.0.0.1",
                "taskmanager.bind-host", "127.0.0.1")));
        try {
            TableResult last = null;
            for (String statement : Files.readString(Path.of(args[0])).split("\n\n")) {
                last = tables.executeSql(statement);
            }
            last.await();
        } catch (Exception failure) {
            failure.printStackTrace();
        }
        System.exit(1);
    }
}
