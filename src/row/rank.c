#include "row/rank.h"

#include "row/watermark.h"
#include "json/number.h"
#include "json/write.h"

void rank_write(const struct value *value, const struct convert_options *options, struct arena *arena,
                struct buffer *out)
{
    struct value ordered = *value;
    struct error unused;
    if (value->kind == VALUE_NULL)
        return;
    if (watermark_read(&ordered, options, arena, &unused)) {
        buffer_add_char(out, ordered.kind == VALUE_NUMBER ? RANK_NUMBER : RANK_TIME);
        buffer_add_bytes(out, value_bytes(&ordered));
    } else if (value->kind == VALUE_TEXT) {
        bool is_lowest = text_equal_caseless(value_bytes(value), BYTES("-infinity"));
        buffer_add_char(out, is_lowest ? RANK_MINUS_INFINITY : RANK_TEXT);
        buffer_add_bytes(out, value_bytes(value));
    } else {
        buffer_add_char(out, RANK_TEXT);
        json_write(out, value);
    }
}

int rank_compare(struct bytes a, struct bytes b)
{
    bool are_numbers = a.data[0] == RANK_NUMBER && b.data[0] == RANK_NUMBER;
    return are_numbers ? number_compare(bytes_from(a, 1), bytes_from(b, 1)) : bytes_compare(a, b);
}
