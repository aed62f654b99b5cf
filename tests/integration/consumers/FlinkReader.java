import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.debezium.DebeziumJsonDeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;

/** Passes each line of standard input to Flink's debezium-json format, and prints the changelog that it makes. */
public class FlinkReader {
    public static void main(String[] arguments) throws Exception {
        var type = (RowType) LogicalTypeParser.parse(arguments[0], FlinkReader.class.getClassLoader());
        var format = new DebeziumJsonDeserializationSchema(
                TypeConversions.fromLogicalToDataType(type), List.of(), TypeInformation.of(RowData.class),
                /* schemaInclude */ false, /* ignoreParseErrors */ false, TimestampFormat.ISO_8601);
        format.open(null);

        List<RowData> changelog = new ArrayList<>();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            format.deserialize(line.getBytes(StandardCharsets.UTF_8), new ListCollector<>(changelog));
        }
        changelog.forEach(System.out::println);
    }
}
