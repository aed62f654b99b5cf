/* The one record that says which layers make up the store. Writing it is the commit. */
#pragma once

#include "state/layer.h"

enum { STORE_FORMAT_VERSION = 1 };

/* A zeroed struct is an empty store's. */
struct manifest {
    uint64_t generation; /* counts the commits */
    uint64_t last_layer_id;
    struct layer *layers; /* oldest first, with rising ids */
    size_t count, capacity;
    struct buffer note;
};

bool manifest_read(struct datafile *datafile, struct manifest *out, struct error *err);

/* Appends its record, for datafile_put(). */
void manifest_pack(const struct manifest *manifest, struct buffer *records);

/* Removes every block that is in none of its layers. */
bool manifest_sweep(const struct manifest *manifest, struct datafile *datafile, struct error *err);

void manifest_add_layer(struct manifest *manifest, struct layer layer);
void manifest_copy(struct manifest *to, const struct manifest *from);
void manifest_free(struct manifest *manifest);
