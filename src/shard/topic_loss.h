/* Noticing that a topic was deleted, or deleted and made again, under a position that a shard keeps.
 *
 * What happened is worked out when the publisher opens. Later it is only noticed, as ERROR_RETRY, so that the
 * publisher is opened again. */
#pragma once

#include "shard/publisher.h"

/* Before the input reader opens: forgets the checkpoint's input positions if they are of another topic, or of
 * an earlier one with this name. */
bool topic_loss_check_input(struct publisher *publisher, size_t partitions, struct error *err);

/* Notes in the checkpoint, and in *found, if a change topic has lost events. Then give up any snapshot in
 * progress with log_backend_resume(), and call topic_loss_commit_outputs(). */
bool topic_loss_find_outputs(struct publisher *publisher, bool *found, struct error *err);
bool topic_loss_commit_outputs(struct publisher *publisher, struct error *err);

/* A reset is pending, which lets the stream go on after such a loss. */
void topic_loss_accept(struct publisher *publisher);

/* ERROR_RETRY if a topic that the publisher writes was deleted since it was opened. */
bool topic_loss_confirm_outputs(struct publisher *publisher, struct error *err);
