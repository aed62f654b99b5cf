/* Takes the snapshots of an input topic to the stream, in the order that the boundary gives. */
#pragma once

#include "shard/input_reader.h"
#include "shard/publisher.h"

/* Decides waiting snapshots until there is none or the deadline passes, and sets *any. */
bool decide_waiting(struct publisher *publisher, struct input_reader *reader, int64_t deadline_ms, bool *any,
                    struct error *err);

/* Each reads a snapshot that the checkpoint describes again, for log_backend.h's function of that name. */
bool decide_resume(struct publisher *publisher, struct input_reader *reader, struct error *err);
bool decide_approve(struct publisher *publisher, struct input_reader *reader, uint64_t ticket,
                    struct error *err);
bool decide_show_held(struct publisher *publisher, struct input_reader *reader, struct error *err);

/* ERROR_RETRY if the input, or a topic that the publisher writes, was deleted since they were opened. */
bool decide_confirm_topics(struct publisher *publisher, struct input_reader *reader, struct error *err);
