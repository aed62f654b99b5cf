#include "state/datafile.h"

#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum { CRASHED = -1 };

struct datafile {
    char *path;
    MDB_env *env;
    enum datafile_mode mode;
    size_t file_bytes, map_bytes;
    pthread_mutex_t reopen_lock; /* cursors on several threads may find it closed */
    atomic_bool is_closed;
};

/* One call's arguments and what it has open. */
struct call {
    struct datafile *datafile;
    struct bytes from, to;
    struct buffer *key, *value;
    MDB_txn *txn;
    MDB_cursor *cursor;
};

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGFPE};
static struct sigaction earlier_actions[COUNT_OF(fault_signals)];
static _Thread_local sigjmp_buf *fault_return;

static void on_fault(int number)
{
    if (fault_return)
        siglongjmp(*fault_return, 1);
    /* Not LMDB's: the instruction runs again, under the earlier handler. */
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        if (fault_signals[i] == number)
            sigaction(number, &earlier_actions[i], NULL);
}

static void on_assertion(MDB_env *env, const char *message)
{
    (void)env, (void)message;
    if (fault_return)
        siglongjmp(*fault_return, 1);
}

static void catch_faults(void)
{
    struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        sigaction(fault_signals[i], &action, &earlier_actions[i]);
}

bool datafile_damaged(const char *path, const char *cause, struct error *err)
{
    error_set(err, ERROR_DAMAGED, "the state in %s is damaged: %s", path, cause);
    return error_hint(err,
                      "put a backup in its place with `snapcdc state restore --yes`, or remove the folder "
                      "and start again, which sends every row as new and misses deletes");
}

/* LMDB maps as many pages as the file says it has, so a wrong number there looks like a lack of memory. No
 * call gives that number without mapping them, so it is read from the two meta pages. */
static bool claims_too_many_pages(const char *path)
{
    enum { PAGE_SIZE_AT = 16 + 3 * sizeof(size_t), LAST_PAGE_AT = 32 + 13 * sizeof(size_t) };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool too_many = false;
    for (off_t page = 0, at = 0; page < 2 && fd >= 0 && fstat(fd, &status) == 0; page++) {
        uint32_t page_bytes;
        size_t last_page;
        if (pread(fd, &page_bytes, sizeof page_bytes, at + PAGE_SIZE_AT) != sizeof page_bytes ||
            pread(fd, &last_page, sizeof last_page, at + LAST_PAGE_AT) != sizeof last_page)
            break;
        /* Pages that were freed before they were written can lie past the end of a sound file. */
        too_many |= ((double)last_page + 1) * page_bytes > 2.0 * (double)status.st_size + (double)(64 * MIB);
        at += page_bytes;
    }
    if (fd >= 0)
        close(fd);
    return too_many;
}

static bool explain(const struct datafile *datafile, int code, struct error *err)
{
    if (code == CRASHED)
        return datafile_damaged(datafile->path, "it is cut short, or its pages make no sense", err);
    if (code == ENOMEM && claims_too_many_pages(datafile->path))
        return datafile_damaged(datafile->path, "it claims far more pages than it has", err);
    if (code < 0 || code == EINVAL)
        return datafile_damaged(datafile->path, mdb_strerror(code), err);
    errno = code;
    error_errno(err, "cannot use the state in %s", datafile->path);
    /* LMDB reports a short write as EIO. */
    return code == EIO &&
           error_hint(err, "the disk may be full; no change is lost, so free some space and run again");
}

static int run_guarded(int (*work)(struct call *), struct call *call)
{
    sigjmp_buf here;
    int code = CRASHED;
    if (sigsetjmp(here, 0) == 0) {
        fault_return = &here;
        code = work(call);
    }
    fault_return = NULL;
    return code;
}

static int end_transaction(struct call *call)
{
    if (call->cursor)
        mdb_cursor_close(call->cursor);
    if (call->txn)
        mdb_txn_abort(call->txn);
    return 0;
}

static int reopen(struct call *call);

static bool perform(int (*work)(struct call *), struct call *call, struct error *err)
{
    int code = call->datafile->is_closed ? reopen(call) : 0;
    code = code ? code : run_guarded(work, call);
    run_guarded(end_transaction, call);
    return code == 0 || explain(call->datafile, code, err);
}

static int close_environment(struct call *call)
{
    MDB_env *env = call->datafile->env;
    call->datafile->env = NULL;
    call->datafile->map_bytes = 0;
    mdb_env_close(env);
    return 0;
}

/* Address space is finite, so the map follows the file. */
static int make_room(struct datafile *datafile, size_t extra_bytes)
{
    struct stat status;
    int fd;
    if (mdb_env_get_fd(datafile->env, &fd) != 0 || fstat(fd, &status) != 0)
        return errno;
    datafile->file_bytes = (size_t)status.st_size;
    size_t needed = datafile->file_bytes + 2 * extra_bytes + 16 * MIB;
    if (needed <= datafile->map_bytes)
        return 0;
    datafile->map_bytes = (2 * needed) & ~(MIB - 1);
    int code = mdb_env_set_mapsize(datafile->env, datafile->map_bytes);
    if (code != 0) {
        /* The old map is gone too, and the next call would take the crash for damage. */
        close_environment(&(struct call){.datafile = datafile});
        datafile->is_closed = true;
    }
    return code;
}

static int open_environment(struct call *call)
{
    static const unsigned flags[] = {
        [DATAFILE_SYNCED] = 0, [DATAFILE_UNSYNCED] = MDB_NOSYNC, [DATAFILE_READ_ONLY] = MDB_RDONLY};
    struct datafile *datafile = call->datafile;
    int code = mdb_env_create(&datafile->env), fd;
    if (code != 0)
        return code;
    mdb_env_set_assert(datafile->env, on_assertion);
    mdb_env_set_mapsize(datafile->env, MIB); /* in place of the size that the file claims */
    code = mdb_env_open(datafile->env, datafile->path,
                        MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS | flags[datafile->mode], 0666);
    if (code == 0 && mdb_env_get_fd(datafile->env, &fd) == 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return code ? code : make_room(datafile, 0);
}

bool datafile_open(const char *path, enum datafile_mode mode, struct datafile **out, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_faults);
    struct datafile *datafile = memory_new(1, sizeof *datafile);
    *datafile = (struct datafile){
        .path = memory_string(path), .mode = mode, .reopen_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!perform(open_environment, &(struct call){.datafile = datafile}, err)) {
        datafile_close(datafile);
        return false;
    }
    *out = datafile;
    return true;
}

void datafile_release_memory(struct datafile *datafile)
{
    run_guarded(close_environment, &(struct call){.datafile = datafile});
    datafile->is_closed = true;
}

static int reopen(struct call *call)
{
    struct datafile *datafile = call->datafile;
    pthread_mutex_lock(&datafile->reopen_lock);
    int code = datafile->is_closed ? run_guarded(open_environment, call) : 0;
    if (code == 0)
        datafile->is_closed = false;
    else
        datafile_release_memory(datafile);
    pthread_mutex_unlock(&datafile->reopen_lock);
    return code;
}

void datafile_close(struct datafile *datafile)
{
    if (!datafile)
        return;
    run_guarded(close_environment, &(struct call){.datafile = datafile});
    free(datafile->path);
    free(datafile);
}

const char *datafile_path(const struct datafile *datafile)
{
    return datafile->path;
}

static MDB_val to_lmdb(struct bytes bytes)
{
    return (MDB_val){bytes.size, (void *)bytes.data};
}

static int begin(struct call *call, unsigned flags)
{
    MDB_dbi table;
    int code = mdb_txn_begin(call->datafile->env, NULL, flags, &call->txn);
    code = code ? code : mdb_dbi_open(call->txn, NULL, 0, &table);
    return code ? code : mdb_cursor_open(call->txn, table, &call->cursor);
}

static int commit(struct call *call)
{
    MDB_txn *txn = call->txn;
    mdb_cursor_close(call->cursor);
    call->cursor = NULL;
    call->txn = NULL;
    int code = mdb_txn_commit(txn);
    return code ? code : make_room(call->datafile, 0);
}

static int find(struct call *call)
{
    MDB_val key = to_lmdb(call->from), value;
    int code = begin(call, MDB_RDONLY);
    code = code ? code : mdb_cursor_get(call->cursor, &key, &value, MDB_SET_RANGE);
    call->key->size = 0;
    if (code != 0)
        return code == MDB_NOTFOUND ? 0 : code;
    if (key.mv_size > KIB || value.mv_size > call->datafile->file_bytes)
        return MDB_CORRUPTED;
    buffer_set(call->key, (struct bytes){key.mv_data, key.mv_size});
    buffer_set(call->value, (struct bytes){value.mv_data, value.mv_size});
    return 0;
}

bool datafile_find(struct datafile *datafile, struct bytes from, struct buffer *key, struct buffer *value,
                   struct error *err)
{
    return perform(find, &(struct call){.datafile = datafile, .from = from, .key = key, .value = value}, err);
}

static int put(struct call *call)
{
    struct bytes rest = call->from, key, value;
    int code = make_room(call->datafile, rest.size);
    code = code ? code : begin(call, 0);
    while (code == 0 && bytes_take_sized(&rest, &key) && bytes_take_sized(&rest, &value)) {
        MDB_val pair[] = {to_lmdb(key), to_lmdb(value)};
        code = mdb_cursor_put(call->cursor, &pair[0], &pair[1], 0);
    }
    return code ? code : commit(call);
}

bool datafile_put(struct datafile *datafile, struct bytes records, struct error *err)
{
    return perform(put, &(struct call){.datafile = datafile, .from = records}, err);
}

static int remove_range(struct call *call)
{
    int code = make_room(call->datafile, call->datafile->file_bytes / 32);
    size_t removed = 0;
    code = code ? code : begin(call, 0);
    while (code == 0) {
        MDB_val key = to_lmdb(call->from), value;
        code = mdb_cursor_get(call->cursor, &key, &value, MDB_SET_RANGE);
        if (code == MDB_NOTFOUND ||
            (code == 0 && bytes_compare((struct bytes){key.mv_data, key.mv_size}, call->to) >= 0))
            return removed ? commit(call) : 0;
        code = code ? code : mdb_cursor_del(call->cursor, 0);
        removed++;
    }
    return code;
}

bool datafile_remove(struct datafile *datafile, struct bytes from, struct bytes to, struct error *err)
{
    return perform(remove_range, &(struct call){.datafile = datafile, .from = from, .to = to}, err);
}

bool datafile_sync(struct datafile *datafile, struct error *err)
{
    int code = datafile->is_closed ? reopen(&(struct call){.datafile = datafile}) : 0;
    code = code ? code : mdb_env_sync(datafile->env, 1);
    return code == 0 || explain(datafile, code, err);
}
