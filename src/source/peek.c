#include "source/peek.h"

#include <stdlib.h>

#include "base/memory.h"

struct peeked {
    struct source source;
    struct source *inner;
    struct batch first;
    bool has_first;
    struct error failure; /* of the first batch */
};

static bool peeked_next(struct source *source, struct batch *batch, struct error *err)
{
    struct peeked *self = (struct peeked *)source;
    if (self->failure.kind != ERROR_NONE) {
        *err = self->failure;
        return false;
    }
    if (!self->has_first)
        return self->inner->next(self->inner, batch, err);
    struct batch empty = *batch;
    *batch = self->first;
    self->first = empty;
    self->has_first = false;
    return true;
}

static void peeked_close(struct source *source)
{
    struct peeked *self = (struct peeked *)source;
    self->inner->close(self->inner);
    buffer_free(&self->first.data);
    free(self);
}

const struct shape *source_peek(struct source **source)
{
    struct peeked *self = memory_new(1, sizeof *self);
    struct error err;
    *self = (struct peeked){
        .source = {.next = peeked_next, .close = peeked_close}, .inner = *source, .first.fd = -1};
    *source = &self->source;
    self->has_first = self->inner->next(self->inner, &self->first, &err);
    if (!self->has_first)
        self->failure = err;
    return self->has_first && self->first.codec ? self->first.codec->shape : NULL;
}
