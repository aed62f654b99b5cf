/* The one record that says which sorted runs make up the store. Writing it is the commit. */
#pragma once

#include "state/sorted_run.h"

enum { STORE_FORMAT_VERSION = 2 };

/* A zeroed struct is an empty store's. */
struct manifest {
    uint64_t generation; /* counts the commits */
    uint64_t last_run_id;
    struct sorted_run *runs; /* oldest first, with rising ids */
    size_t count, capacity;
    struct buffer note;
};

bool manifest_read(struct datafile *datafile, struct manifest *out, struct error *err);

/* Appends its record, for datafile_put(). */
void manifest_pack(const struct manifest *manifest, struct buffer *records);

/* Removes every block that is in none of its sorted runs. */
bool manifest_sweep(const struct manifest *manifest, struct datafile *datafile, struct error *err);

void manifest_add_run(struct manifest *manifest, struct sorted_run run);
void manifest_copy(struct manifest *to, const struct manifest *from);
void manifest_free(struct manifest *manifest);
