#include "libguard/stack/known_walks.h"

#include <stdatomic.h>

/* Calls from several places may have one key, so a walk may be in any of WAYS neighbouring entries. */
enum { ENTRY_BITS = 12, WAYS = 4 };

/* Threads may write one entry at once. `check` covers the other members, so a mixed entry matches nothing. */
struct entry {
    _Alignas(CG_CACHE_LINE) _Atomic uint64_t key;
    _Atomic uint64_t check;
    _Atomic cg_stack_id id;
    _Atomic uint16_t count, positions[CG_MAX_WORDS_READ];
};

static struct entry entries[(1 << ENTRY_BITS) + WAYS];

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

cg_stack_id cg_known_walk_find(uint64_t key, const uintptr_t *frame_address)
{
    struct entry *first = &entries[key >> (64 - ENTRY_BITS)];
    for (struct entry *entry = first; entry < first + WAYS; entry++) {
        cg_stack_id id = GET(entry->id);
        if (GET(entry->key) == key && matches(entry, key ^ id, frame_address))
            return id;
    }
    return 0;
}

void cg_known_walk_add(uint64_t key, const uintptr_t *frame_address, const struct cg_words_read *words, cg_stack_id id)
{
    static CG_THREAD_LOCAL unsigned turn;
    if (!id || words->count > CG_MAX_WORDS_READ)
        return;
    struct entry *first = &entries[key >> (64 - ENTRY_BITS)], *entry = first;
    while (entry < first + WAYS && GET(entry->id))
        entry++;
    if (entry == first + WAYS)
        entry = first + turn++ % WAYS;
    uint64_t check = key ^ id;
    for (size_t i = 0; i < words->count; i++) {
        SET(entry->positions[i], words->positions[i]);
        check = cg_hash_with(check, word_at(frame_address, words->positions[i]));
    }
    SET(entry->count, (uint16_t)words->count);
    SET(entry->id, id);
    SET(entry->key, key);
    SET(entry->check, check);
}
