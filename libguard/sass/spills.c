#include "libguard/sass/spills.h"

#define SLOT_BYTES ((int32_t)sizeof(uint32_t))

static bool is_local(const struct sass_function *function, const struct sass_instruction *instruction,
                     struct sass_address *address)
{
    return instruction->opcode.role == ROLE_ACCESS &&
           sass_decode_address(address, instruction->word, 0, function->source->family) &&
           address->space == CG_SPACE_LOCAL;
}

struct sass_slots sass_find_slots(const struct sass_function *function)
{
    struct sass_slots slots = {.first_offset = INT32_MAX};
    int32_t end = 0;
    struct sass_address address;
    CG_VECTOR_EACH (block, &function->blocks) {
        for (uint32_t index = block->first; index < block->end; index++) {
            if (!function->source->notes[index].is_spill ||
                !is_local(function, &function->instructions[index], &address))
                continue;
            if (!sass_is_in_frame(&address) || address.offset < 0)
                return (struct sass_slots){0};
            slots.change_in_subroutines |= block->is_in_subroutine;
            slots.first_offset = address.offset < slots.first_offset ? address.offset : slots.first_offset;
            end = address.offset + address.size > end ? address.offset + address.size : end;
        }
    }
    slots.first_offset -= slots.first_offset % SLOT_BYTES;
    slots.count = end ? (unsigned)cg_min((uint32_t)((end - slots.first_offset) / SLOT_BYTES), SASS_MAX_SLOTS) : 0;
    return slots;
}

struct sass_slot_access sass_slot_access_of(const struct sass_function *function, const struct sass_slots *slots,
                                            const struct sass_instruction *instruction)
{
    struct sass_address address;
    if (!slots->count)
        return (struct sass_slot_access){0};
    /* The slots are named by their offsets, so a new stack pointer changes them all. */
    if (sass_has(&instruction->writes, SASS_STACK_POINTER))
        return (struct sass_slot_access){0, slots->count, .is_store = true};
    if (!is_local(function, instruction, &address) || !sass_is_in_frame(&address))
        return (struct sass_slot_access){0};
    int32_t start = address.offset - slots->first_offset, end = start + address.size;
    unsigned first = start > 0 ? (unsigned)(start / SLOT_BYTES) : 0;
    unsigned last = end > 0 ? (unsigned)cg_min((uint32_t)((end + SLOT_BYTES - 1) / SLOT_BYTES), slots->count) : 0;
    return (struct sass_slot_access){first, last > first ? last - first : 0, address.access != CG_ACCESS_READ,
                                     function->source->notes[instruction - function->instructions].is_spill &&
                                         (start | end) % SLOT_BYTES == 0};
}
