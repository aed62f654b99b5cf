#include <avro.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "cli/commands/commands.h"

/* A closed standard stream must not lend its number to a state file, which output would then overwrite.
 * The stand-in is opened the wrong way round, so that using it still fails. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

static void *allocate_for_jansson(size_t size)
{
    return memory_resize(NULL, size, 1);
}

static void *allocate_for_avro(void *context, void *block, size_t old_size, size_t size)
{
    (void)context, (void)old_size;
    if (size)
        return memory_resize(block, size, 1);
    free(block);
    return NULL;
}

/* Left to themselves, these report a failed allocation as a fault of the text, or leave a member out. */
static void set_library_allocators(void)
{
    json_set_alloc_funcs(allocate_for_jansson, free);
    avro_set_allocator(allocate_for_avro, NULL);
}

/* On a network file system, a write that was not synced may fail only here. */
static bool close_standard_output(struct error *err)
{
    return close(STDOUT_FILENO) == 0 || error_errno(err, "cannot write standard output");
}

/* A signal to the process group also ends the commands and clients that the work relies on, whose failure
 * may be noticed first. A verdict on the input stands, as does the failure of a service. */
static bool was_cut_short(enum error_kind kind)
{
    if (!stop_requested() || kind == ERROR_DIFFERENT || kind == ERROR_HELD || kind == ERROR_INPUT)
        return false;
    return kind == ERROR_STOPPED || !stop_is_normal_end();
}

int main(int argc, char **argv)
{
    struct error err = {0};
    occupy_standard_streams();
    stop_install();
    set_library_allocators();
    digest_start();
    bool ok = command_execute(argc - 1, argv + 1, &err) && close_standard_output(&err);
    log_progress_end();
    if (ok)
        return 0;
    if (*err.message)
        log_failure(err.kind == ERROR_STOPPED || err.kind == ERROR_DIFFERENT ? LOG_LEVEL_INFO
                                                                             : LOG_LEVEL_ERROR,
                    &err);
    if (was_cut_short(err.kind))
        return stop_end_process();
    /* A failure that lacks its kind must not pass for success. */
    return error_exit_status(err.kind == ERROR_NONE ? ERROR_SYSTEM : err.kind);
}
