/* Chooses a CSV file's separator and header row by trying each separator on its first rows. */
#pragma once

#include "codec/csv/cells.h"

struct csv_sample {
    struct bytes text;
    bool complete;            /* nothing follows it */
    struct csv_syntax syntax; /* with a delimiter of 0 to choose one */
    bool allow_titles;
    size_t named_width; /* the count of --columns, or 0 if the file has a header */
};

struct csv_sniff {
    struct csv_syntax syntax;
    size_t header_at;    /* or where the first row is, if there is no header */
    bool decimal_commas; /* some cell looks like a number that has one */
    bool wants_more;     /* the sample holds too few whole rows to be sure */
};

/* `cells` is scratch, with room for every column. */
struct csv_sniff csv_sniff(const struct csv_sample *sample, struct csv_cells *cells);
