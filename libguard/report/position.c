#include "libguard/report/position.h"

#include <inttypes.h>

enum { PICTURE_WIDTH = 22, MAX_MARKS = 16, WIDEST_GAP = 8 };

/* Where the bytes of an access lie in relation to a buffer. */
struct position {
    uint64_t gap;                   /* the distance to the nearest edge, if no byte is inside */
    uint64_t before, inside, after; /* counts of bytes, which add up to the access's size */
    uint64_t start;                 /* the offset in the buffer of the first byte inside it */
};

static struct position position_of(const struct cg_details *details)
{
    uint64_t size = cg_max(details->size, 1), end = details->allocation.size;
    uint64_t offset = (uint64_t)cg_details_offset(details);
    struct position position = {0};
    if (cg_details_offset(details) < 0) {
        position.before = cg_min(size, -offset);
        position.gap = -offset - position.before;
    } else {
        position.start = cg_min(offset, end);
        position.gap = offset - position.start;
    }
    position.inside = cg_min(size - position.before, end - position.start);
    position.after = size - position.before - position.inside;
    return position;
}

/* Appends the array index. Without a tensor, only a kernel's checked access has one, whose size is taken for that of an
 * element. */
static void add_index(struct cg_text *text, const struct cg_details *details, struct position position)
{
    uint64_t unit = details->tensor.dtype                             ? details->tensor.element_size
                    : cg_details_is_from(details, CG_DETECTOR_ACCESS) ? details->size
                                                                      : 0;
    int64_t size = (int64_t)unit, offset = cg_details_offset(details);
    if (size <= 0 || offset % size || details->allocation.size % unit || !details->allocation.size)
        return;
    cg_text_printf(text, " (index %" PRId64, offset / size);
    if (position.inside && position.after)
        cg_text_printf(text, " to %" PRIu64, ((uint64_t)offset + details->size - 1) / unit);
    if (position.after)
        cg_text_printf(text, "; the last valid one is %" PRIu64, details->allocation.size / unit - 1);
    cg_text_add(text, ")");
}

static void add_sentence(struct cg_text *text, const struct cg_details *details, struct position position)
{
    bool straddles = (position.inside || position.before) && position.after;
    cg_text_add(text, straddles || (position.before && position.inside) ? "  starts " : "  ");
    if (position.before) {
        cg_add_count(text, position.gap + position.before, "byte");
        cg_text_add(text, " before the start of ");
    } else if (!position.inside) {
        cg_add_count(text, position.gap, "byte");
        cg_text_add(text, " past the end of ");
    } else if (position.start) {
        cg_add_count(text, position.start, "byte");
        cg_text_add(text, " into ");
    } else {
        cg_text_add(text, straddles ? "at the beginning of " : "at the start of ");
    }
    cg_add_buffer(text, &details->allocation, details->space);
    if (straddles) {
        cg_text_add(text, " and ends ");
        cg_add_count(text, position.after, "byte");
        cg_text_add(text, " past its end");
    }
    add_index(text, details, position);
    cg_text_add(text, "\n");
}

static void add_run(struct cg_text *text, const char *character, uint64_t count)
{
    while (count--)
        cg_text_add(text, character);
}

static void add_marks(struct cg_text *text, const struct cg_style *style, uint64_t count)
{
    if (!count)
        return;
    cg_add_ink(text, style, CG_INK_ERROR);
    add_run(text, "^", count);
    cg_add_ink(text, style, CG_INK_PLAIN);
}

static void add_gap(struct cg_text *text, uint64_t gap)
{
    if (gap > WIDEST_GAP)
        cg_text_add(text, "--- // ---");
    else
        add_run(text, "-", gap);
}

static uint64_t scaled(uint64_t bytes, uint64_t whole)
{
    return (uint64_t)((unsigned __int128)bytes * PICTURE_WIDTH / cg_max(whole, 1));
}

/* Draws the buffer and marks the access. Outside the buffer each mark is one byte; inside, marks are to scale. */
static void add_picture(struct cg_text *text, const struct cg_style *style, const struct cg_details_buffer *buffer,
                        struct position position)
{
    uint64_t first = scaled(position.start, buffer->size);
    uint64_t marks = position.inside ? cg_max(scaled(position.start + position.inside, buffer->size) - first, 1) : 0;
    cg_text_add(text, "      ");
    add_marks(text, style, cg_min(position.before, MAX_MARKS));
    add_gap(text, position.before ? position.gap : 0);
    cg_text_printf(text, "[0x%" PRIx64 " ", buffer->address);
    add_run(text, ".", first);
    add_marks(text, style, marks);
    add_run(text, ".", PICTURE_WIDTH - first - marks);
    cg_text_printf(text, " 0x%" PRIx64 ")", buffer->address + buffer->size);
    add_gap(text, position.before ? 0 : position.gap);
    add_marks(text, style, cg_min(position.after, MAX_MARKS));
    cg_text_add(text, "\n");
}

void cg_add_position(struct cg_text *text, const struct cg_style *style, const struct cg_details *details)
{
    struct position position = position_of(details);
    add_sentence(text, details, position);
    add_picture(text, style, &details->allocation, position);
}
