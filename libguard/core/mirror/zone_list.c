#include "libguard/core/mirror/zone_list.h"

#include "libguard/core/mirror/own_kernels.h"

#define FIRST_SEGMENT_SLOTS 65536U
#define WORD_BITS 64U

/* Each segment is twice as long as the one before. */
static uint32_t first_slot_of(unsigned segment)
{
    return FIRST_SEGMENT_SLOTS * ((1U << segment) - 1);
}

static unsigned segment_of(uint32_t slot)
{
    return 31U - (unsigned)__builtin_clz(slot / FIRST_SEGMENT_SLOTS + 1);
}

bool cg_zone_slot_take(struct cg_context *context, uint32_t *slot)
{
    struct cg_zone_list *list = &context->zones;
    size_t word = list->first_word_with_room;
    while (word < list->taken.count && list->taken.items[word] == UINT64_MAX)
        word++;
    list->first_word_with_room = word;
    if (word == list->taken.count) {
        unsigned segment = segment_of((uint32_t)word * WORD_BITS);
        if (segment == CG_ZONE_SEGMENTS)
            return false;
        if (!list->segments[segment])
            list->segments[segment] =
                cg_context_take_memory(context, (sizeof(struct cg_zone) * FIRST_SEGMENT_SLOTS) << segment);
        if (!list->segments[segment] || !cg_vector_push(&list->taken, 0))
            return false;
    }
    unsigned bit = (unsigned)__builtin_ctzll(~list->taken.items[word]);
    list->taken.items[word] |= 1ULL << bit;
    *slot = (uint32_t)word * WORD_BITS + bit;
    return true;
}

void cg_zone_slot_return(struct cg_zone_list *list, uint32_t slot)
{
    list->taken.items[slot / WORD_BITS] &= ~(1ULL << slot % WORD_BITS);
    while (list->taken.count && !list->taken.items[list->taken.count - 1])
        list->taken.count--;
    list->first_word_with_room = cg_min(cg_min(list->first_word_with_room, slot / WORD_BITS), list->taken.count);
}

uint64_t cg_zone_slot_address(const struct cg_zone_list *list, uint32_t slot)
{
    unsigned segment = segment_of(slot);
    return list->segments[segment] + (slot - first_slot_of(segment)) * sizeof(struct cg_zone);
}

uint32_t cg_zone_segment_length(const struct cg_zone_list *list, unsigned segment)
{
    if (!list->taken.count)
        return 0;
    uint64_t end = list->taken.count * WORD_BITS - (unsigned)__builtin_clzll(list->taken.items[list->taken.count - 1]);
    end = cg_min(end, first_slot_of(segment + 1));
    return end > first_slot_of(segment) ? (uint32_t)end - first_slot_of(segment) : 0;
}

void cg_zone_list_close(struct cg_zone_list *list)
{
    cg_vector_free(&list->taken);
    *list = (struct cg_zone_list){0};
}
