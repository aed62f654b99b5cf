/* Every command, once: COMMAND(id, name, operands, summary, example). */
// clang-format off

COMMAND(RUN, "run", "", "Follow snapshot topics or poll a database, and publish the changes exactly once.",
        "snapcdc run -b localhost:9092 --topic staff --key id --state ./state")
COMMAND(SEND, "send", "FILE...", "Publish a file or a table to a topic, as one snapshot for run.",
        "snapcdc send monday.csv -b localhost:9092 --topic staff --key id")
COMMAND(CAPTURE, "capture", "FILE...", "Output what changed in a file, a command's output or a database since the last run.",
        "snapcdc capture tuesday.csv --key id --state ./state")
COMMAND(DIFF, "diff", "OLD NEW", "Compare two files or tables, with no state.",
        "snapcdc diff monday.csv tuesday.csv --key id --ignore updated_at")
COMMAND(APPLY, "apply", "[FILE...]", "Keep a PostgreSQL, MySQL or SQLite table in step with change events, or post them to an endpoint.",
        "snapcdc apply -b localhost:9092 --topic staff.changes --to sqlite:staff.db --table staff")
COMMAND(TAIL, "tail", "", "Print a topic of changes for people.",
        "snapcdc tail -b localhost:9092 --topic staff.changes")
COMMAND(STATUS, "status", "", "Show each stream's phase, last snapshots, counts and lag.",
        "snapcdc status -b localhost:9092")
COMMAND(HELD, "held", "", "Show why a snapshot is held, and what it would publish.",
        "snapcdc held --state ./state --events")
COMMAND(APPROVE, "approve", "[ID]", "Publish a held snapshot.",
        "snapcdc approve -b localhost:9092 --topic staff")
COMMAND(RESET, "reset", "", "Change what the next snapshot does, and allow new settings.",
        "snapcdc reset --resync --state ./state --yes")
COMMAND(REMOVE, "remove", "", "Delete a stream's state, but not its input or its changes.",
        "snapcdc remove -b localhost:9092 --stream staff --yes")
COMMAND(STATE, "state", "export|verify|compact|backup|restore [FILE]", "Look at, check, compact and move a local state.",
        "snapcdc state backup --state ./state --output staff.backup")
COMMAND(CHECK, "check", "", "Validate the settings, brokers, topics and registry, changing nothing.",
        "snapcdc check --config snapcdc.ini")
COMMAND(DEMO, "demo", "", "Show the whole Kafka pipeline on an in-process broker.",
        "snapcdc demo")
