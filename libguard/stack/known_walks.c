#include "libguard/stack/known_walks.h"

#include <stdatomic.h>

/* Calls from several places may have one key, so a walk may be in any of WAYS neighbouring slots. */
enum { SLOT_BITS = 13, WAYS = 4, ENTRIES = 1 << 12, TAG_SHIFT = 16 };

/* Threads may write one entry at once. `check` covers the key and the other members, so a mixed entry matches nothing.
 */
struct entry {
    _Alignas(CG_CACHE_LINE) _Atomic uint64_t check;
    _Atomic cg_stack_id id;
    _Atomic uint16_t count, positions[CG_MAX_WORDS_READ];
};

/* Entries are taken in turn, so that those in use lie in few pages. A slot has an entry's number below a tag. */
static struct entry entries[ENTRIES];
static _Atomic uint32_t slots[(1 << SLOT_BITS) + WAYS], entries_taken;

#define GET(member) atomic_load_explicit(&(member), memory_order_relaxed)
#define SET(member, value) atomic_store_explicit(&(member), value, memory_order_relaxed)

/* The stack may have changed since the entry was made, so the word may now be in a red zone, or another thread's. */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t word_at(const uintptr_t *frame_address,
                                                                           size_t position)
{
    return frame_address[position];
}

static bool matches(struct entry *entry, uint64_t check, const uintptr_t *frame_address)
{
    size_t room = cg_words_above(frame_address);
    for (size_t i = 0, count = GET(entry->count); i < count; i++) {
        size_t position = GET(entry->positions[i]);
        if (position >= room)
            return false;
        check = cg_hash_with(check, word_at(frame_address, position));
    }
    return check == GET(entry->check);
}

static uint32_t tag_of(uint64_t key)
{
    return (uint16_t)(key >> 32) | 1U;
}

cg_stack_id cg_known_walk_find(uint64_t key, const uintptr_t *frame_address)
{
    for (size_t way = 0; way < WAYS; way++) {
        uint32_t slot = GET(slots[(key >> (64 - SLOT_BITS)) + way]);
        struct entry *entry = &entries[slot % ENTRIES];
        cg_stack_id id = slot >> TAG_SHIFT == tag_of(key) ? GET(entry->id) : 0;
        if (id && matches(entry, key ^ id, frame_address))
            return id;
    }
    return 0;
}

void cg_known_walk_add(uint64_t key, const uintptr_t *frame_address, const struct cg_words_read *words, cg_stack_id id)
{
    if (!id || words->count > CG_MAX_WORDS_READ)
        return;
    uint32_t number = entries_taken++ % ENTRIES;
    struct entry *entry = &entries[number];
    uint64_t check = key ^ id;
    for (size_t i = 0; i < words->count; i++) {
        SET(entry->positions[i], words->positions[i]);
        check = cg_hash_with(check, word_at(frame_address, words->positions[i]));
    }
    SET(entry->count, (uint16_t)words->count);
    SET(entry->id, id);
    SET(entry->check, check);
    _Atomic uint32_t *ways = &slots[key >> (64 - SLOT_BITS)];
    size_t way = 0;
    while (way < WAYS && GET(ways[way]))
        way++;
    SET(ways[way < WAYS ? way : cg_mix(check) >> 32 & (WAYS - 1)], tag_of(key) << TAG_SHIFT | number);
}
