/* A plan's events to where `capture` or `diff` sends them, outside any transaction. */
#pragma once

#include "diff/plan.h"
#include "event/change_sink.h"
#include "io/process.h"

/* Zero it and set the first part. With none of the five destinations, events go to standard output. */
struct delivery {
    const struct output_options *output;
    char *file; /* the delivery owns its three paths */
    struct shell_command command;
    char *log_dir;
    struct message_sink *sink;
    struct change_sink *change_sink;
    char *dead_letter_file; /* or NULL */
    struct buffer
        description; /* the options that its readers depend on, terminated; empty for standard output */
    bool appends;    /* to the whole lines that `file` has, in place of replacing it */
    bool may_stay_unsynced; /* no state advances on the strength of it */

    /* Standard output and `file` take all the plans of one run as one stream. */
    uint64_t kept_bytes; /* of `file`: written so far, or left by a run that failed later */
    struct buffer header;
};

void delivery_free(struct delivery *delivery);

/* Creates the topics of these ops, and gives the smallest of their size limits; 0 if there are no topics. */
bool deliver_prepare(struct delivery *delivery, const char *stream, unsigned ops, bool keyed,
                     size_t *limit_bytes, struct error *err);

/* Registers the plan's schemas, which a registry may refuse. */
bool deliver_register(const struct delivery *delivery, const struct plan *plan, struct error *err);

typedef bool item_function(void *context, const struct plan_item *item, struct error *err);

/* Succeeds only when every event is synced or acknowledged. `each` sees every item on the way, and may be
 * NULL. */
bool deliver_plan(struct delivery *delivery, struct plan *plan, item_function *each, void *context,
                  struct error *err);

/* Only the events, on standard output. */
bool deliver_print(struct plan *plan, const struct output_options *output, struct error *err);
