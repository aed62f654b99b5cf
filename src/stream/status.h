/* What `status` shows of a stream, or of one of its shards. It has the same members on either backend. */
#pragma once

#include "stream/hold.h"

enum { STATUS_REPORTS_KEPT = 5 };

/* What became of the last few `approve` and `reset` commands that were left for a worker, oldest first. */
struct command_outcomes {
    struct command_outcome {
        uint64_t ticket;
        char *refusal; /* NULL if it was carried out */
    } * items;
    size_t count;
};

void command_outcomes_add(struct command_outcomes *outcomes, uint64_t ticket, const char *refusal);
void command_outcomes_free(struct command_outcomes *outcomes);
const struct command_outcome *command_outcomes_find(const struct command_outcomes *outcomes, uint64_t ticket);
json_t *command_outcomes_to_json(const struct command_outcomes *outcomes); /* [{"ticket","refusal"}] */

/* Whether a service has the stream. It is unknown during a rebalance, and for `capture` with no schedule. */
enum worker_presence { WORKER_UNKNOWN, WORKER_PRESENT, WORKER_ABSENT };

/* Owns what it points to. */
struct stream_status {
    char *stream;
    int32_t shard;
    bool is_local;      /* its state is a folder of `capture` */
    bool has_started;   /* it has stored something */
    bool is_publishing; /* a snapshot is partly published */
    int64_t lag;        /* input records that no decision covers yet, or -1 if unknown */
    struct stream_meta meta;
    struct hold hold;
    struct report_list reports;
    struct command_outcomes commands;
    char *lost_output; /* a change topic that has lost events, until a reset; or NULL */
    char *failure;     /* the error that has stopped it, if no report has that; or NULL */
    enum worker_presence worker;
};

void stream_status_free(struct stream_status *status); /* leaves it zeroed */

/* "new", "publishing", "failed", "held", "reading" or "idle". */
const char *stream_status_phase(const struct stream_status *status);

/* Whether a snapshot is held, for the stream or for some scopes; and the reports of all that are. */
bool stream_status_is_held(const struct stream_status *status);
json_t *stream_status_holds_to_json(const struct stream_status *status);

/* The cause, if an error has stopped it or its last poll failed; or NULL. */
const char *stream_status_failure(const struct stream_status *status);

/* An error's message and remedy, for `failure`. The caller frees it. */
char *stream_failure_text(const struct error *error);

/* "failed", "no worker" or "ok". The phase cannot say so, since scripts rely on its values. */
const char *stream_status_health(const struct stream_status *status);

json_t *stream_status_to_json(const struct stream_status *status);

/* A zeroed struct is empty. */
struct status_list {
    struct stream_status *items;
    size_t count;
};

/* Appends a zeroed status, which is valid until the next one is added. */
struct stream_status *status_list_add(struct status_list *list);
void status_list_free(struct status_list *list);
