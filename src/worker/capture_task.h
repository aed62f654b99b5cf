/* The polls of one stream of `capture`, as a task. */
#pragma once

#include "worker/capture_worker.h"

/* The job and the metrics, which may be NULL, outlive the task. */
struct task *capture_task_new(const struct capture_job *job, struct metrics *metrics);
