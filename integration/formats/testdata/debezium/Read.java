import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Scanner;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads each line with Kafka's JsonConverter, holds it to its schema, and prints what it has become. */
public class Read {
    public static void main(String[] arguments) {
        var converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", true, "replace.null.with.default", false), false);
        for (var lines = new Scanner(System.in, StandardCharsets.UTF_8).useDelimiter("\n"); lines.hasNext(); ) {
            var read = converter.toConnectData("topic", lines.next().getBytes(StandardCharsets.UTF_8));
            if (read.schema() != null) {
                ConnectSchema.validateValue(read.schema(), read.value());
            }
            System.out.println(read.value());
        }
    }
}
