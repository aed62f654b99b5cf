import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Calendar;
import java.util.List;
import java.util.Map;
import java.util.TimeZone;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/**
 * A stand-in for a JDBC source connector in bulk mode; neither Confluent's nor Aiven's is on Maven Central.
 * Like them it runs `query` every `poll.interval.ms`, and sends each row to the topic `topic.prefix` with no
 * key, no header and no mark at the end.
 */
public class BulkSource extends SourceConnector {
    private Map<String, String> settings;

    @Override public String version() { return "1"; }
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public Class<? extends Task> taskClass() { return Poller.class; }
    @Override public List<Map<String, String>> taskConfigs(int count) { return List.of(settings); }
    @Override public void start(Map<String, String> given) { settings = given; }
    @Override public void stop() {}

    public static class Poller extends SourceTask {
        private final Calendar utc = Calendar.getInstance(TimeZone.getTimeZone("UTC"));
        private Map<String, String> settings;
        private long pauseMs;

        @Override public String version() { return "1"; }
        @Override public void start(Map<String, String> given) { settings = given; }
        @Override public void stop() {}

        @Override
        public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(pauseMs);
            pauseMs = Long.parseLong(settings.get("poll.interval.ms"));
            try (Connection database = DriverManager.getConnection(settings.get("connection.url"));
                 ResultSet rows = database.createStatement().executeQuery(settings.get("query"))) {
                Schema schema = schemaOf(rows.getMetaData());
                List<SourceRecord> records = new ArrayList<>();
                while (rows.next()) {
                    Struct row = new Struct(schema);
                    for (Field field : schema.fields())
                        row.put(field, valueOf(rows, field));
                    records.add(new SourceRecord(null, null, settings.get("topic.prefix"), schema, row));
                }
                return records;
            } catch (SQLException error) {
                throw new ConnectException(error);
            }
        }

        private Object valueOf(ResultSet rows, Field field) throws SQLException {
            int column = field.index() + 1;
            if (Date.LOGICAL_NAME.equals(field.schema().name()))
                return rows.getDate(column, utc);
            return rows.getObject(column);
        }

        private static Schema schemaOf(ResultSetMetaData columns) throws SQLException {
            SchemaBuilder row = SchemaBuilder.struct();
            for (int column = 1; column <= columns.getColumnCount(); column++) {
                SchemaBuilder type = switch (columns.getColumnType(column)) {
                    case Types.BIT -> SchemaBuilder.bool();
                    case Types.INTEGER -> SchemaBuilder.int32();
                    case Types.BIGINT -> SchemaBuilder.int64();
                    case Types.NUMERIC -> Decimal.builder(columns.getScale(column));
                    case Types.DATE -> Date.builder();
                    case Types.TIMESTAMP -> Timestamp.builder();
                    default -> SchemaBuilder.string();
                };
                row.field(columns.getColumnLabel(column), type.optional().build());
            }
            return row.build();
        }
    }
}
