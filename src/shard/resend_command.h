/* A shard's part of `reset --resync --keys`. */
#pragma once

#include "shard/command_record.h"
#include "shard/publisher.h"

/* Marks the keys in the store and in the state topic, and adds the command's outcome. The caller commits. */
bool resend_command_execute(struct publisher *publisher, const struct shard_command *command,
                            struct error *err);
