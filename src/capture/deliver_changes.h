/* A plan's events as the values that a change sink takes, with the types of the snapshot's columns. */
#pragma once

#include "diff/plan.h"
#include "event/change_sink.h"

/* A zeroed struct has not begun. */
struct change_delivery {
    struct change_sink *sink;
    struct change change;
    struct shape shape;
    struct json_parser *parser;
    struct arena arena;
    struct buffer hash;
};

/* The summary outlives *delivery, which the caller ends even on failure. */
bool change_delivery_begin(struct change_delivery *delivery, struct change_sink *sink,
                           const struct plan_summary *summary, struct error *err);
bool change_delivery_add(struct change_delivery *delivery, const struct event *event, struct error *err);
void change_delivery_end(struct change_delivery *delivery);
