/* Shell completion scripts: commands, each command's options, their choices, and paths. */
#pragma once

#include "base/buffer.h"

void completion_bash(struct buffer *out);
void completion_zsh(struct buffer *out);
void completion_fish(struct buffer *out);
