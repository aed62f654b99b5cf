/* Every option, once. Flags, the environment, the config file, --help, the man page,
 * completions and the reference page are all made from this list.
 *
 * OPTION(id, group, name, letter, type, value, default, commands, help)
 *
 * `value` names the argument in help; for a CHOICE it lists the words. */
// clang-format off

OPTION(CONFIG, STREAMS, "config", 'c', TEXT, "FILE", NULL, FOR_ALL,
       "Read settings from an INI file: shared defaults, [stream NAME] sections and a [kafka] section.")
OPTION(STREAM, STREAMS, "stream", 's', LIST, "NAME", NULL, FOR_ALL,
       "Name the stream, or pick streams from the config file. Defaults to the topic, else to 'default'.")
OPTION(TOPIC, STREAMS, "topic", 't', TEXT, "TOPIC", NULL, FOR_SERVICE | FOR(SEND) | FOR(CAPTURE) | FOR(STATE) | FOR_READERS,
       "The topic of snapshots; for apply and tail, the topic of changes. It may have {stream}, and defaults to the stream's name.")
OPTION(STATE, STREAMS, "state", 0, TEXT, "DIR", NULL, FOR_SERVICE | FOR(CAPTURE) | FOR(STATE) | FOR(APPLY),
       "The directory of the local state, on a local disk. Each stream has a folder in it.")
OPTION(APP, STREAMS, "app", 0, TEXT, "NAME", "snapcdc", FOR_SERVICE | FOR(APPLY),
       "The prefix of internal topics, groups and transactional ids. Workers with the same one share streams.")

OPTION(EXEC, INPUT, "exec", 0, SECRET, "COMMAND", NULL, FOR(SEND) | FOR_POLLS,
       "Read a shell command's output in place of files. If it fails, the snapshot is rejected. run needs a "
       "schedule with it.")
OPTION(ID, INPUT, "id", 0, TEXT, "ID", NULL, FOR_FILES,
       "Name the snapshot. By default an id is generated.")
OPTION(AS_OF, INPUT, "as-of", 0, TIME, "TIME", NULL, FOR_FILES,
       "The snapshot's time, as an ISO 8601 date or timestamp. It dates events and orders snapshots. Defaults to now.")
OPTION(COVERS, INPUT, "covers", 0, LIST, "COL=VALUE", NULL, FOR_ROWS & ~FOR(DIFF),
       "Declare the snapshot's one scope, so that it may be empty. Fills the column where the input lacks it.")
OPTION(SINCE, INPUT, "since", 0, TEXT, "VALUE", NULL, FOR_ROWS & ~FOR(DIFF),
       "Where the snapshot's --window starts: a number, a date, a timestamp, a duration such as 90d, or 'all'.")
OPTION(INPUT_FORMAT, INPUT, "input-format", 0, CHOICE, "auto|csv|tsv|json|jsonl|connect|avro|parquet|xlsx|xml", "auto", FOR_ROWS | FOR_READERS,
       "The format of the input. auto detects it.")
OPTION(INPUT_SCHEMA, INPUT, "input-schema", 0, TEXT, "FILE", NULL, FOR_ROWS | FOR_READERS,
       "The schema of bare Avro records.")
OPTION(ROWS_AT, INPUT, "rows-at", 0, TEXT, "PATH", NULL, FOR_ROWS,
       "Where the rows are: the array in each JSON document, such as data.items, or the repeated XML element.")
OPTION(SHEET, INPUT, "sheet", 0, TEXT, "NAME", NULL, FOR_FILES,
       "The sheet of a workbook to read. Needed if several have data.")
OPTION(WIDTHS, INPUT, "widths", 0, LIST, "NAME:N", NULL, FOR_FILES,
       "Read fixed-width text: each column's name and its width in characters. :N with no name skips N.")
OPTION(MEMBERS, INPUT, "members", 0, LIST, "PATTERNS", NULL, FOR_FILES,
       "Read only the files of a zip or tar archive that match, such as *.csv.")
OPTION(KEY_FROM, INPUT, "key-from", 0, CHOICE, "row|record|content", "row", FOR_ROWS,
       "Take the key columns from the row or the Kafka record's key, or for rows with no key, make one of their content.")
OPTION(EXPECT_ROWS, INPUT, "expect-rows", 0, COUNT, "N", NULL, FOR_ROWS,
       "Reject a snapshot that does not have exactly this many rows.")
OPTION(DELIMITER, INPUT, "delimiter", 0, TEXT, "TEXT", NULL, FOR_FILES,
       "The CSV separator: one or more characters, or 'tab'. Detected by default.")
OPTION(QUOTE, INPUT, "quote", 0, TEXT, "CHAR|none", NULL, FOR_FILES,
       "What encloses a CSV cell. Defaults to the double quote.")
OPTION(ESCAPE, INPUT, "escape", 0, TEXT, "CHAR", NULL, FOR_FILES,
       "What makes the next character of a CSV cell plain text, such as a backslash.")
OPTION(COMMENT, INPUT, "comment", 0, TEXT, "TEXT", NULL, FOR_FILES,
       "Skip the lines that start with this.")
OPTION(SKIP_FOOTER, INPUT, "skip-footer", 0, COUNT, "N", NULL, FOR_FILES,
       "The lines below the last row of each file.")
OPTION(FOOTER_COUNT, INPUT, "footer-count", 0, FLAG, NULL, NULL, FOR_FILES,
       "Reject a file unless the last whole number in its footer is the number of its rows.")
OPTION(SKIP_LINES, INPUT, "skip-lines", 0, COUNT, "N", NULL, FOR_FILES,
       "The lines above the header of a CSV file or a sheet, or above fixed-width rows. Detected by default.")
OPTION(COLUMNS, INPUT, "columns", 0, LIST, "A,B", NULL, FOR_FILES,
       "Name the columns of a CSV file or a sheet that has no header, or of JSON rows that are arrays.")
OPTION(ENCODING, INPUT, "encoding", 0, TEXT, "NAME", NULL, FOR_FILES,
       "The encoding of a text file that is not UTF-8, as iconv names it.")
OPTION(NULL_TEXT, INPUT, "null", 0, REPEATED, "TEXT", NULL, FOR_ROWS,
       "This text is null: in CSV, XML, fixed width or a sheet, and in any column with a --type other than text.")
OPTION(QUOTED_EMPTY, INPUT, "quoted-empty", 0, CHOICE, "null|text", "null", FOR_FILES,
       "What \"\" means in CSV. PostgreSQL writes it for empty text.")
OPTION(TYPE, INPUT, "type", 0, LIST, "COL=TYPE", NULL, FOR_ROWS,
       "Read a column as number, boolean, date, timestamp, json or text. date:FORMAT and timestamp:FORMAT give its format.")
OPTION(DATE_FORMAT, INPUT, "date-format", 0, TEXT, "FORMAT", NULL, FOR_ROWS,
       "How typed dates are written, such as %d/%m/%Y.")
OPTION(TIME_ZONE, INPUT, "time-zone", 0, TEXT, "NAME", NULL, FOR_ROWS,
       "The zone of typed timestamps that name none, such as Europe/Berlin. Defaults to UTC.")
OPTION(DECIMAL_MARK, INPUT, "decimal-mark", 0, CHOICE, ".|,", NULL, FOR_ROWS,
       "The decimal mark of typed numbers; the other one then groups digits.")
OPTION(OLD, INPUT, "old", 0, REPEATED, "OPTION=VALUE", NULL, FOR(DIFF),
       "Give only the old side an input option, a source-table, a query or a rename.")
OPTION(NEW, INPUT, "new", 0, REPEATED, "OPTION=VALUE", NULL, FOR(DIFF),
       "The same for the new side.")

OPTION(SOURCE, SOURCE, "source", 0, SECRET, "URL", NULL, FOR(SEND) | FOR_POLLS,
       "Read a database in place of files or a topic: postgresql://..., mysql://..., sqlite:FILE or odbc:CONNECTION-STRING.")
OPTION(SOURCE_TABLE, SOURCE, "source-table", 0, TEXT, "NAME", NULL, FOR_ROWS,
       "The table or view to read. Its primary key and its name are the defaults of --key and --stream.")
OPTION(QUERY, SOURCE, "query", 0, TEXT, "SQL", NULL, FOR_ROWS,
       "The SELECT statement to read, in place of a table.")
OPTION(TABLES, SOURCE, "tables", 0, LIST, "PATTERNS", NULL, FOR(SEND) | FOR_POLLS,
       "Make a stream of each table that matches. * is a wildcard, and ! in front leaves tables out.")
OPTION(ROW_SECURITY, SOURCE, "row-security", 0, CHOICE, "off|on", "off", FOR_ROWS,
       "With on, read only the rows that PostgreSQL's policies show. With off, a policy that applies is an error.")
OPTION(SOURCE_TIMEOUT, SOURCE, "source-timeout", 0, DURATION, "DURATION", "1h", FOR_ROWS,
       "Give up a table, a query or a scheduled --exec after this long, and publish nothing. 0s means never.")
OPTION(EVERY, SOURCE, "every", 0, DURATION, "DURATION", NULL, FOR_POLLS,
       "Keep running, and read the source this often, counted from the start of one poll to the next.")
OPTION(CRON, SOURCE, "cron", 0, TEXT, "EXPR", NULL, FOR_POLLS,
       "Keep running, and read the source at these times: minute, hour, day of month, month and day of week.")
OPTION(CRON_ZONE, SOURCE, "cron-zone", 0, TEXT, "NAME", "UTC", FOR_POLLS,
       "The time zone of --cron, such as Europe/Berlin.")
OPTION(SOURCE_CONNECTIONS, SOURCE, "source-connections", 0, COUNT, "N", "4", FOR_POLLS,
       "The most polls that this process runs at a time, each with one connection or command.")
OPTION(PUSHDOWN, SOURCE, "pushdown", 0, TEXT, "off|hash|xmin|column:NAME", "off", FOR_COMPARE,
       "Compare inside the database, and fetch only the rows whose hash, xmin or version column differs.")
OPTION(FULL_EVERY, SOURCE, "full-every", 0, DURATION, "DURATION", "24h", FOR_SERVICE | FOR(CAPTURE),
       "With --pushdown, read every row this often, and warn of changes that were missed. 0s means never.")

OPTION(KEY, COMPARISON, "key", 'k', LIST, "A,B", NULL, FOR_ROWS | FOR(APPLY),
       "The columns that identify a row. a.b is a path into an object, and a[].b into an array; a backslash escapes a dot or comma. "
       "apply needs it only for debezium events that carry no key.")
OPTION(NO_KEY, COMPARISON, "no-key", 0, FLAG, NULL, NULL, FOR_ROWS & ~FOR(DIFF),
       "Send every row of every snapshot as new.")
OPTION(SCOPE, COMPARISON, "scope", 0, LIST, "COLS", NULL, FOR_ROWS & ~FOR(DIFF),
       "Key columns that divide the table. A snapshot is complete only for the scopes that it has rows of.")
OPTION(WINDOW, COMPARISON, "window", 0, TEXT, "COL", NULL, FOR_ROWS & ~FOR(DIFF),
       "Delete an absent key only if its last value of this column is at or above the snapshot's --since.")
OPTION(WATERMARK, COMPARISON, "watermark", 0, TEXT, "COL", NULL, FOR_COMPARE & ~FOR(DIFF),
       "With --no-key, send only rows above this column's highest number or time in earlier snapshots.")
OPTION(RENAME, COMPARISON, "rename", 0, LIST, "OLD=NEW", NULL, FOR_ROWS,
       "Rename a column; other options use the new name. send only finds other options' columns by it.")
OPTION(FLATTEN, COMPARISON, "flatten", 0, LIST, "A,B", NULL, FOR_ROWS,
       "Turn the members of the object in column A into columns named A_MEMBER.")
OPTION(WHERE, COMPARISON, "where", 0, TEXT, "EXPR", NULL, FOR_ROWS,
       "Keep only the rows for which this SQLite expression is true. A row that leaves the filter is deleted.")
OPTION(MASK, COMPARISON, "mask", 0, LIST, "COL=HOW", NULL, FOR_ROWS,
       "Replace a column's values before they go anywhere: hash gives their HMAC-SHA-256, redact gives ***, and null gives null.")
OPTION(MASK_KEY_FILE, COMPARISON, "mask-key-file", 0, TEXT, "FILE", NULL, FOR_ROWS,
       "The secret key of --mask COL=hash: every byte of this file.")
OPTION(SELECT, COMPARISON, "select", 0, LIST, "A,B", NULL, FOR_COMPARE,
       "Publish only these columns, and the key.")
OPTION(DROP, COMPARISON, "drop", 0, LIST, "A,B", NULL, FOR_COMPARE,
       "Neither publish nor compare these columns.")
OPTION(COMPARE, COMPARISON, "compare", 0, LIST, "A,B", NULL, FOR_COMPARE,
       "Compare only these columns.")
OPTION(IGNORE, COMPARISON, "ignore", 0, LIST, "A,B", NULL, FOR_COMPARE,
       "Publish these columns, but do not compare them.")
OPTION(NORMALIZE, COMPARISON, "normalize", 0, LIST, "COL=HOW", NULL, FOR_COMPARE,
       "Compare a column after trim, lower, nfc, sort or round:N. On a key column it changes the key too.")
OPTION(HASH, COMPARISON, "hash", 0, TEXT, "NAME", "sha256", FOR_COMPARE,
       "The row hash: sha256, sha1, md5 or xxh128, which is the fastest.")
OPTION(TOLERANCE, COMPARISON, "tolerance", 0, LIST, "COL=N", NULL, FOR(DIFF),
       "Take a column's numbers as equal if they differ by at most N, or by N% of the old one.")
OPTION(KEEP, COMPARISON, "keep", 0, CHOICE, "hash|rows", "hash", FOR_COMPARE & ~FOR(DIFF),
       "Store each row's hash, or also the row, which gives events their before and diff.")
OPTION(HOP_HASH, COMPARISON, "hop-hash", 0, CHOICE, "sha256|sha1|md5", NULL, FOR_COMPARE,
       "Add hop_hash to events: the checksum that Apache Hop computes over text fields.")
OPTION(HOP_FIELDS, COMPARISON, "hop-fields", 0, LIST, "A,B", NULL, FOR_COMPARE,
       "The fields of hop_hash, in order.")
OPTION(HOP_PREFIX, COMPARISON, "hop-prefix", 0, TEXT, "TEXT", NULL, FOR_COMPARE,
       "Text before the fields of hop_hash.")
OPTION(HOP_SEPARATOR, COMPARISON, "hop-separator", 0, TEXT, "TEXT", NULL, FOR_COMPARE,
       "Text between the fields of hop_hash.")
OPTION(HOP_SUFFIX, COMPARISON, "hop-suffix", 0, TEXT, "TEXT", NULL, FOR_COMPARE,
       "Text after the fields of hop_hash.")

OPTION(BOUNDARY, BOUNDARIES, "boundary", 0, CHOICE, "count|message|gap|drain", "count", FOR_SERVICE,
       "When a snapshot is complete: by its count, with each record, after a pause, or at the topic's end.")
OPTION(GAP, BOUNDARIES, "gap", 0, DURATION, "DURATION", NULL, FOR_SERVICE,
       "The pause in record timestamps that ends a snapshot, for --boundary gap.")
OPTION(SNAPSHOT_ID, BOUNDARIES, "snapshot-id", 0, TEXT, "field:NAME", NULL, FOR_SERVICE,
       "Take the snapshot's id from a column, which is then dropped.")
OPTION(SNAPSHOT_ROWS, BOUNDARIES, "snapshot-rows", 0, TEXT, "field:NAME", NULL, FOR_SERVICE,
       "Take the snapshot's row count from a column, which is then dropped.")
OPTION(SNAPSHOT_TIMEOUT, BOUNDARIES, "snapshot-timeout", 0, DURATION, "DURATION", "1h", FOR_SERVICE,
       "Report a snapshot as incomplete after this much silence.")
OPTION(CATCH_UP, BOUNDARIES, "catch-up", 0, CHOICE, "all|latest", "all", FOR_SERVICE,
       "Apply every waiting snapshot, or only the newest.")

OPTION(MAX_DELETES, GUARDS, "max-deletes", 0, LIMIT, "N|N%", NULL, FOR_COMPARE,
       "Hold a snapshot that lacks more stored keys; 100% turns this off. By default: over 10% and 100 keys, "
       "over half and 10 keys, or all of them. diff has no default.")
OPTION(MAX_CHANGES, GUARDS, "max-changes", 0, LIMIT, "N|N%", NULL, FOR_COMPARE,
       "Hold a snapshot, other than the first, with more new, changed and absent keys together.")
OPTION(LOST_COLUMNS, GUARDS, "lost-columns", 0, CHOICE, "hold|allow", NULL, FOR_COMPARE,
       "What to do when a compared column leaves the header or schema. Defaults to hold, and to allow for diff. "
       "When given, hold also covers JSON in which no row has the column.")
OPTION(NEW_COLUMNS, GUARDS, "new-columns", 0, CHOICE, "allow|hold", "allow", FOR_COMPARE,
       "What to do when a snapshot would publish a column that the last one lacked.")
OPTION(DUPLICATES, GUARDS, "duplicates", 0, TEXT, "HOW", NULL, FOR_ROWS,
       "What to do when rows share a key: reject the snapshot, or keep the first, the last, or the row with the "
       "highest or lowest value, as max:COL or min:COL. Defaults to reject, and to last for --boundary gap.")
OPTION(BAD_ROWS, GUARDS, "bad-rows", 0, CHOICE, "reject|skip", "reject", FOR_COMPARE,
       "Reject a snapshot that has a bad row, or go on without the row.")
OPTION(DEAD_LETTER, GUARDS, "dead-letter", 0, TEXT, "TOPIC|FILE", NULL, FOR_COMPARE,
       "Where skipped rows go, with place and cause: a topic for run, a file to append to for capture and diff.")
OPTION(DELETE_AFTER, GUARDS, "delete-after", 0, TEXT, "N|never", NULL, FOR_COMPARE,
       "Delete a key once it is absent from N snapshots in a row. Defaults to 1, and to 2 for --boundary gap.")
OPTION(OLDER, GUARDS, "older", 0, CHOICE, "skip|apply", "skip", FOR_SERVICE | FOR(SEND) | FOR(CAPTURE),
       "What to do with a snapshot that is older than the last, by --as-of or by when send began to read it.")
OPTION(MAX_STATE_AGE, GUARDS, "max-state-age", 0, DURATION, "DURATION", NULL, FOR(CAPTURE),
       "Refuse a state whose last snapshot was applied longer ago than this.")

OPTION(OUTPUT_TOPIC, OUTPUT, "output-topic", 0, TEXT, "TOPIC", NULL, FOR_SERVICE | FOR(CAPTURE),
       "The topic of events; {stream} and {op} are filled in. For run it defaults to {stream}.changes.")
OPTION(OUTPUT, OUTPUT, "output", 'o', TEXT, "FILE", NULL, FOR_DELIVERY | FOR(DIFF) | FOR(STATE),
       "Write to a file, replacing it, in place of standard output.")
OPTION(OUTPUT_EXEC, OUTPUT, "output-exec", 0, SECRET, "COMMAND", NULL, FOR_DELIVERY,
       "Pipe events to a shell command. They count as delivered only if it reads them and succeeds.")
OPTION(OUTPUT_TO, OUTPUT, "output-to", 0, SECRET, "URL", NULL, FOR_DELIVERY,
       "Apply the events to --table in this database, with the columns' types, or post them to this endpoint, as apply does.")
OPTION(LOG_DIR, OUTPUT, "log-dir", 0, TEXT, "DIR", NULL, FOR_DELIVERY,
       "Write a file of events and a report for each snapshot that has events.")
OPTION(OUTPUT_FORMAT, OUTPUT, "output-format", 'f', CHOICE, "json|avro|debezium|debezium-connect|upsert|flat|csv|table|parquet|html", NULL,
       FOR_COMPARE | FOR(TAIL),
       "The format of events; html is a page for diff and held --events. Defaults to table on a terminal, and otherwise to json.")
OPTION(OUTPUT_SCHEMA, OUTPUT, "output-schema", 0, TEXT, "FILE", NULL, FOR_COMPARE | FOR(TAIL),
       "An Avro record schema that gives the columns' types, for formats that need one.")
OPTION(KEY_FORMAT, OUTPUT, "key-format", 0, CHOICE, "json|avro", "json", FOR_SERVICE | FOR(CAPTURE),
       "The format of record keys.")
OPTION(EMIT, OUTPUT, "emit", 0, LIST, "OPS", "new,changed,deleted", FOR_COMPARE,
       "The ops to publish, of new, changed, deleted and identical. The state advances whatever it says.")
OPTION(OP_NAMES, OUTPUT, "op-names", 0, LIST, "OP=NAME", NULL, FOR_COMPARE | FOR_READERS,
       "Rename ops, such as new=upserted,changed=upserted.")
OPTION(OP_FIELD, OUTPUT, "op-field", 0, TEXT, "NAME", "_op", FOR_COMPARE | FOR(TAIL),
       "The column that holds the op in flat, csv and parquet output.")
OPTION(DIFF_FIELD, OUTPUT, "diff-field", 0, TEXT, "NAME", NULL, FOR_COMPARE | FOR(TAIL),
       "Add a column that holds the diff to flat, csv and parquet output.")
OPTION(META_FIELDS, OUTPUT, "meta-fields", 0, FLAG, NULL, NULL, FOR_COMPARE | FOR(TAIL),
       "Add the columns _snapshot, _seq and _ts to flat, csv and parquet output.")
OPTION(TOMBSTONES, OUTPUT, "tombstones", 0, FLAG, NULL, NULL, FOR_SERVICE | FOR(CAPTURE),
       "Follow each delete on a topic with a tombstone.")
OPTION(EXACT_BYTES, OUTPUT, "exact-bytes", 0, FLAG, NULL, NULL, FOR_COMPARE | FOR(TAIL),
       "Do not disarm control characters in table output, or formula-like cells in csv output.")
OPTION(COLOR, OUTPUT, "color", 0, CHOICE, "auto|always|never", "auto", FOR_COMPARE | FOR(TAIL) | FOR(DEMO),
       "Colour table output. auto does so on a terminal, unless NO_COLOR is set.")
OPTION(REPORT, OUTPUT, "report", 0, TEXT, "FILE", NULL, FOR_DELIVERY | FOR(RUN) | FOR(DIFF),
       "Append each snapshot's report to a file, as one line of JSON.")

OPTION(ONCE, ACTIONS, "once", 0, FLAG, NULL, NULL, FOR(RUN) | FOR(CAPTURE) | FOR_READERS,
       "Stop at the end of the input, or after one poll.")
OPTION(BACKFILL, ACTIONS, "backfill", 0, FLAG, NULL, NULL, FOR(CAPTURE),
       "Take each file as a snapshot, dated by its name, oldest first. Those applied already are passed over.")
OPTION(DRY_RUN, ACTIONS, "dry-run", 0, FLAG, NULL, NULL, FOR(RUN) | FOR(CAPTURE),
       "Print the events and change nothing. run needs --once with it.")
OPTION(SUMMARY, ACTIONS, "summary", 0, FLAG, NULL, NULL, FOR(DIFF),
       "In place of events, print how many rows changed in each column.")
OPTION(EXIT_CODE, ACTIONS, "exit-code", 0, FLAG, NULL, NULL, FOR(DIFF),
       "Exit with status 1 if the extracts differ.")
OPTION(FROM, ACTIONS, "from", 0, CHOICE, "start|end", "start", FOR(TAIL),
       "Where in the topic to begin.")
OPTION(ONLY_KEY, ACTIONS, "only-key", 0, TEXT, "JSON", NULL, FOR(TAIL),
       "Print only the events of this key, such as {\"id\":42}.")
OPTION(JSON, ACTIONS, "json", 0, FLAG, NULL, NULL, FOR(STATUS) | FOR(HELD) | FOR(CHECK) | FOR(DIFF),
       "Print JSON, for scripts.")
OPTION(EVENTS, ACTIONS, "events", 0, FLAG, NULL, NULL, FOR(HELD),
       "Print the events that the held snapshot would publish.")
OPTION(YES, ACTIONS, "yes", 'y', FLAG, NULL, NULL, FOR(APPROVE) | FOR(RESET) | FOR(REMOVE) | FOR(STATE),
       "Go ahead without asking; for state restore, replace an existing state.")
OPTION(BASELINE, ACTIONS, "baseline", 0, FLAG, NULL, NULL, FOR(RESET),
       "The next snapshot replaces the state and sends nothing.")
OPTION(RESYNC, ACTIONS, "resync", 0, FLAG, NULL, NULL, FOR(RESET),
       "The next snapshot sends every row as new, and still sends deletes.")
OPTION(KEYS, ACTIONS, "keys", 0, TEXT, "FILE", NULL, FOR(RESET),
       "With --resync, send only these keys again: JSON Lines of key objects, or - for standard input.")
OPTION(REFILL, ACTIONS, "refill", 0, FLAG, NULL, NULL, FOR(RESET),
       "The next snapshot sends deleted for every stored key, then every row as new.")
OPTION(WAIT, ACTIONS, "wait", 0, DURATION, "DURATION", "60s", FOR(APPROVE) | FOR(RESET),
       "How long to wait for a worker to take the command up; 0s only leaves it for one.")
OPTION(ENCRYPTION_KEY_FILE, ACTIONS, "encryption-key-file", 0, TEXT, "FILE", NULL, FOR(STATE),
       "Encrypt or decrypt a backup with the secret in this file.")
OPTION(NO_RESYNC, ACTIONS, "no-resync", 0, FLAG, NULL, NULL, FOR(STATE),
       "For restore: nothing was published since the backup, so no resync is needed.")

OPTION(TO, DATABASE, "to", 0, SECRET, "URL", NULL, FOR(APPLY),
       "The destination: postgresql://..., mysql://..., sqlite:FILE, or an endpoint at https://... or http://...")
OPTION(TABLE, DATABASE, "table", 0, TEXT, "NAME", NULL, FOR_TARGET,
       "The table to keep in step; {stream} is filled in.")
OPTION(HISTORY, DATABASE, "history", 0, FLAG, NULL, NULL, FOR_TARGET,
       "Keep every version of each row, with valid_from and valid_to.")
OPTION(VALID_FROM_COLUMN, DATABASE, "valid-from-column", 0, TEXT, "NAME", NULL, FOR_TARGET,
       "The column for the start of a version. Defaults to valid_from.")
OPTION(VALID_TO_COLUMN, DATABASE, "valid-to-column", 0, TEXT, "NAME", NULL, FOR_TARGET,
       "The column for the end of a version. Defaults to valid_to.")
OPTION(OPEN_END, DATABASE, "open-end", 0, TIME, "TIME", NULL, FOR_TARGET,
       "End current versions at this time, such as 9999-12-31, in place of null.")
OPTION(UNTRACKED, DATABASE, "untracked", 0, LIST, "A,B", NULL, FOR_TARGET,
       "Update these columns in the current version, and add no version for them.")
OPTION(DELETED_COLUMN, DATABASE, "deleted-column", 0, TEXT, "NAME", NULL, FOR_TARGET,
       "Keep a deleted row, with true in this column. A live row has false.")
OPTION(HASH_COLUMN, DATABASE, "hash-column", 0, TEXT, "NAME", NULL, FOR_TARGET,
       "Store each event's hash in this column.")
OPTION(TIME_COLUMN, DATABASE, "time-column", 0, TEXT, "NAME", NULL, FOR_TARGET,
       "Store each event's snapshot time in this column.")
OPTION(NUL, DATABASE, "nul", 0, CHOICE, "refuse|replace|strip", "refuse", FOR_TARGET,
       "For a NUL in text, which PostgreSQL cannot store: refuse the row, store U+FFFD, or leave it out.")
OPTION(FAILED, DATABASE, "failed", 0, FLAG, NULL, NULL, FOR(APPLY),
       "Print the events that the database or endpoint refused, with its errors, and apply nothing.")

OPTION(BATCH_SIZE, ENDPOINT, "batch-size", 0, COUNT, "N", "100", FOR_TARGET,
       "The most events in a request.")
OPTION(RATE, ENDPOINT, "rate", 0, TEXT, "N", NULL, FOR_TARGET,
       "The most requests a second, such as 10 or 0.5. By default there is no limit.")
OPTION(CONCURRENCY, ENDPOINT, "concurrency", 0, COUNT, "N", "4", FOR_TARGET,
       "The most requests in flight, up to 64.")
OPTION(HEADER, ENDPOINT, "header", 0, SECRETS, "NAME:VALUE", NULL, FOR_TARGET,
       "Send this header with every request.")
OPTION(SIGNING_SECRET, ENDPOINT, "signing-secret", 0, SECRET, "SECRET", NULL, FOR_TARGET,
       "Sign requests as Standard Webhooks does. The secret is whsec_ and then base64.")
OPTION(REQUEST_TIMEOUT, ENDPOINT, "request-timeout", 0, DURATION, "DURATION", NULL, FOR_TARGET,
       "Send a request again if it has no answer after this long. Defaults to --broker-timeout, from 2s to 30s.")
OPTION(ENDPOINT_CA, ENDPOINT, "endpoint-ca", 0, TEXT, "FILE", NULL, FOR_TARGET,
       "The certificates to trust for the endpoint, in place of SSL_CERT_FILE or the system's.")

OPTION(BROKERS, KAFKA, "brokers", 'b', TEXT, "HOST:PORT", NULL, FOR_KAFKA,
       "The bootstrap brokers, separated by commas.")
OPTION(KAFKA_PROPERTY, KAFKA, "kafka-property", 'X', PROPERTY, "PROP=VALUE", NULL, FOR_KAFKA,
       "Set a librdkafka property, as the [kafka] section does.")
OPTION(KAFKA_CONFIG, KAFKA, "kafka-config", 'F', TEXT, "FILE", NULL, FOR_KAFKA,
       "Read librdkafka properties from a file, one PROP=VALUE a line.")
OPTION(TOKEN_EXEC, KAFKA, "token-exec", 0, SECRET, "COMMAND", NULL, FOR_KAFKA,
       "A shell command that prints an OAUTHBEARER token. It runs again before the token expires.")
OPTION(BROKER_TIMEOUT, KAFKA, "broker-timeout", 0, DURATION, "DURATION", "30s", FOR_KAFKA,
       "How long a command that ends waits for a broker, registry, database or endpoint that is down. Services keep waiting.")
OPTION(PARTITIONS, KAFKA, "partitions", 0, COUNT, "N", NULL, FOR_DELIVERY | FOR(RUN) | FOR(SEND) | FOR(CHECK),
       "The partitions of an input or output topic that has to be created. Defaults to the broker's setting.")
OPTION(PACK, KAFKA, "pack", 0, FLAG, NULL, NULL, FOR(SEND),
       "Put many rows in each record, which is faster. Only run can read them.")
OPTION(TOPIC_CONFIG, KAFKA, "topic-config", 0, REPEATED, "NAME=VALUE", NULL, FOR_SERVICE | FOR_DELIVERY | FOR(SEND),
       "Give the topics that are created this setting, or with no value leave it out.")
OPTION(NO_CREATE_TOPICS, KAFKA, "no-create-topics", 0, FLAG, NULL, NULL, FOR_DELIVERY | FOR(RUN) | FOR(SEND) | FOR(CHECK),
       "Create no topics; check lists the ones that are needed.")
OPTION(SHARDS, KAFKA, "shards", 0, CHOICE, "topic|partition", "topic", FOR_SERVICE,
       "Give a stream to one worker, or compare each partition apart so that it spreads over many.")
OPTION(REGISTRY, KAFKA, "registry", 'r', SECRET, "URL", NULL, FOR_ROWS | FOR_READERS,
       "The schema registry. Several URLs, with commas between them, are tried in turn.")
OPTION(REGISTRY_AUTH, KAFKA, "registry-auth", 0, SECRET, "USER:PASSWORD", NULL, FOR_ROWS | FOR_READERS,
       "Basic authentication for the registry.")
OPTION(REGISTRY_TOKEN, KAFKA, "registry-token", 0, SECRET, "TOKEN", NULL, FOR_ROWS | FOR_READERS,
       "A bearer token for the registry.")
OPTION(REGISTRY_TOKEN_EXEC, KAFKA, "registry-token-exec", 0, SECRET, "COMMAND", NULL, FOR_ROWS | FOR_READERS,
       "A shell command that prints a bearer token for the registry. It runs again before the token expires.")
OPTION(REGISTRY_HEADER, KAFKA, "registry-header", 0, PROPERTY, "NAME=VALUE", NULL, FOR_ROWS | FOR_READERS,
       "Send this HTTP header to the registry, such as target-sr-cluster=lsrc-1.")
OPTION(REGISTRY_CERT, KAFKA, "registry-cert", 0, TEXT, "FILE", NULL, FOR_ROWS | FOR_READERS,
       "The client certificate for the registry, as PEM.")
OPTION(REGISTRY_KEY, KAFKA, "registry-key", 0, TEXT, "FILE", NULL, FOR_ROWS | FOR_READERS,
       "That certificate's private key, if it is in another file.")
OPTION(REGISTRY_CA, KAFKA, "registry-ca", 0, TEXT, "FILE", NULL, FOR_ROWS | FOR_READERS,
       "The certificates to trust for the registry.")

OPTION(MEMORY, PROCESS, "memory", 0, SIZE, "SIZE", "256MiB", FOR_ROWS | FOR_READERS,
       "The bound on anonymous memory, at least 64MiB. The rest spills to disk.")
OPTION(THREADS, PROCESS, "threads", 0, COUNT, "N", NULL, FOR_ROWS,
       "The threads that decode and compare. Defaults to the cores that the process may use.")
OPTION(SKIP_UNCHANGED, PROCESS, "skip-unchanged", 0, CHOICE, "on|off", "on", FOR_COMPARE,
       "Do not decode a row whose bytes are the same as last time. The result is the same either way.")
OPTION(PIPEFAIL, PROCESS, "pipefail", 0, CHOICE, "on|off", "on", FOR_KAFKA,
       "Whether a failure in any stage of a pipeline fails --exec, --output-exec or --token-exec. off looks at "
       "the last status alone.")
OPTION(HTTP, PROCESS, "http", 0, TEXT, "ADDRESS", NULL, FOR(RUN) | FOR(CAPTURE) | FOR(APPLY),
       "Serve /metrics, /healthz and /readyz on HOST:PORT. For apply and capture, only a flag or their own section counts.")
OPTION(LOG_LEVEL, PROCESS, "log-level", 0, CHOICE, "error|warning|info|debug", "info", FOR_ALL,
       "How much to log.")
OPTION(LOG_FORMAT, PROCESS, "log-format", 0, CHOICE, "text|json", "text", FOR_ALL,
       "The format of the log.")
