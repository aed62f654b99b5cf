import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * The plain Kafka Streams app: StreamsPeer BROKERS APP INPUT PARTITIONS OUTPUT STATE_DIR
 *
 * <p>It takes one snapshot that `snapcdc send` wrote. RocksDB has each key's hash and the last snapshot that had
 * the key, and a partition's marker starts the sweep for deletes. It hashes a row's bytes and parses nothing. It
 * times itself from the first record to the last commit, so that starting and joining the group are not counted.
 */
public class StreamsPeer {
    static final String STORE = "hashes";
    static final int HASH_BYTES = 32;
    static final AtomicLong startedNanos = new AtomicLong();
    static final Map<TopicPartition, Long> markers = new ConcurrentHashMap<>();

    static class Compare extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
        final MessageDigest sha256;
        KeyValueStore<byte[], byte[]> store;

        Compare() {
            try {
                sha256 = MessageDigest.getInstance("SHA-256");
            } catch (NoSuchAlgorithmException error) {
                throw new IllegalStateException(error);
            }
        }

        @Override
        public void process(Record<byte[], byte[]> record) {
            if (store == null) {
                store = context().getStateStore(STORE);
                startedNanos.compareAndSet(0, System.nanoTime());
            }
            byte[] attempt = record.headers().lastHeader("snapcdc.attempt").value();
            if (record.value() == null) {
                sweep(record, attempt);
                return;
            }
            byte[] hash = sha256.digest(record.value());
            byte[] stored = store.get(record.key());
            store.put(record.key(), ByteBuffer.allocate(HASH_BYTES + attempt.length).put(hash).put(attempt).array());
            if (stored == null || !Arrays.equals(stored, 0, HASH_BYTES, hash, 0, HASH_BYTES)) {
                publish(record, stored == null ? "new" : "changed", record.key(), new String(record.value(), UTF_8));
            }
        }

        void sweep(Record<byte[], byte[]> marker, byte[] attempt) {
            try (KeyValueIterator<byte[], byte[]> all = store.all()) {
                while (all.hasNext()) {
                    KeyValue<byte[], byte[]> entry = all.next();
                    if (!Arrays.equals(entry.value, HASH_BYTES, entry.value.length, attempt, 0, attempt.length)) {
                        store.delete(entry.key);
                        publish(marker, "deleted", entry.key, "null");
                    }
                }
            }
            context().commit();
            var place = context().recordMetadata().orElseThrow();
            markers.put(new TopicPartition(place.topic(), place.partition()), place.offset());
        }

        void publish(Record<byte[], byte[]> cause, String op, byte[] key, String row) {
            String event = "{\"op\":\"" + op + "\",\"key\":" + new String(key, UTF_8) + ",\"after\":" + row + "}";
            context().forward(new Record<>(key, event.getBytes(UTF_8), cause.timestamp()));
        }
    }

    static boolean isCommitted(Admin admin, String app) throws Exception {
        var offsets = admin.listConsumerGroupOffsets(app).partitionsToOffsetAndMetadata().get();
        return markers.entrySet().stream().allMatch(marker -> {
            var committed = offsets.get(marker.getKey());
            return committed != null && committed.offset() > marker.getValue();
        });
    }

    public static void main(String[] arguments) throws Exception {
        var results = System.out;
        System.setOut(System.err); // for the log
        String brokers = arguments[0];
        String app = arguments[1];
        int partitions = Integer.parseInt(arguments[3]);
        var bytes = Serdes.ByteArray();
        Topology topology = new Topology()
            .addSource("in", bytes.deserializer(), bytes.deserializer(), arguments[2])
            .addProcessor("compare", Compare::new, "in")
            .addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(STORE), bytes, bytes), "compare")
            .addSink("out", arguments[4], bytes.serializer(), bytes.serializer(), "compare");

        Properties settings = new Properties();
        settings.put("bootstrap.servers", brokers);
        settings.put("application.id", app);
        settings.put("state.dir", arguments[5]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("num.stream.threads", Math.min(partitions, Runtime.getRuntime().availableProcessors()));
        // The default of 100 ms would spend much of the time on commits.
        settings.put("commit.interval.ms", 5000);
        settings.put("producer.transaction.timeout.ms", 60000);
        // The next run then takes this one's place, and does not wait for its session to time out.
        settings.put("group.instance.id", app);

        try (Admin admin = Admin.create(Map.of("bootstrap.servers", brokers));
             KafkaStreams streams = new KafkaStreams(topology, settings)) {
            streams.start();
            while (markers.size() < partitions || !isCommitted(admin, app)) {
                if (streams.state() == KafkaStreams.State.ERROR) {
                    throw new IllegalStateException("Kafka Streams has failed");
                }
                Thread.sleep(10);
            }
            results.println("seconds " + (System.nanoTime() - startedNanos.get()) / 1e9);
        }
    }
}
