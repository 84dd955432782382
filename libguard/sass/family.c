#include "libguard/sass/family.h"

#define OFFSET_UNIT 4
#define LOW_OFFSET SASS_FIELD(16, 8)
#define HIGH_OFFSET SASS_FIELD(34, 48)

static const struct sass_family families[] = {
    {.first_arch = 75, .last_arch = 75, .weak = 7, .strong = 10, .atomic_bytes = {4, 4, 8, 4, 4, 8, 8}},
    {.first_arch = 80,
     .last_arch = 89,
     .has_descriptors = true,
     .strong = 7,
     .shared_after = 1024,
     .atomic_bytes = {4, 4, 8, 4, 4, 8, 8}},
    {.first_arch = 90,
     .last_arch = 90,
     .is_proven = true,
     .has_descriptors = true,
     .has_split_offsets = true,
     .strong = 7,
     .shared_before = 1024,
     .atomic_bytes = {4, 4, 8, 8, 16}},
};

const struct sass_family *sass_family_of(unsigned arch)
{
    for (const struct sass_family *family = families; family < families + CG_COUNT(families); family++)
        if (arch >= family->first_arch && arch <= family->last_arch)
            return family;
    return NULL;
}

int64_t sass_branch_offset(const struct sass_family *family, sass_word word)
{
    int64_t steps = sass_get_signed(word, HIGH_OFFSET);
    if (family->has_split_offsets)
        steps = steps * (1 << LOW_OFFSET.bits) + (int64_t)sass_get(word, LOW_OFFSET);
    return steps * OFFSET_UNIT;
}

sass_word sass_with_branch_offset(const struct sass_family *family, sass_word word, int64_t offset)
{
    int64_t steps = offset / OFFSET_UNIT;
    if (!family->has_split_offsets)
        return sass_put(word, HIGH_OFFSET, (uint64_t)steps);
    return sass_put(sass_put(word, LOW_OFFSET, (uint64_t)steps), HIGH_OFFSET, (uint64_t)(steps >> LOW_OFFSET.bits));
}
