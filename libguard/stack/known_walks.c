#include "libguard/stack/known_walks.h"

#include <stdatomic.h>

/* Calls from several places may have one key, so a walk may be in any of WAYS neighbouring slots. */
enum { SLOT_BITS = 13, WAYS = 4, ENTRIES = 1 << 12, TAG_SHIFT = 16 };

/* Threads may write one entry at once. `check` covers the key and the other members, so a mixed entry matches nothing.
 */
struct entry {
    _Alignas(CG_CACHE_LINE) _Atomic uint64_t check;
    _Atomic cg_stack_id id;
    _Atomic uint16_t tag, next; /* `next` is the entry that was found after this one, the last time */
    _Atomic uint16_t count, positions[CG_MAX_WORDS_READ];
};

/* Entries are taken in turn, so that those in use lie in few pages. A slot has a tag above the turn. */
static struct entry entries[ENTRIES];
static _Atomic uint32_t slots[(1 << SLOT_BITS) + WAYS], entries_taken;
static CG_THREAD_LOCAL uint16_t last_found;

#define GET(member) atomic_load_explicit(&(member), memory_order_relaxed)
#define SET(member, value) atomic_store_explicit(&(member), value, memory_order_relaxed)

/* The stack may have changed since the entry was made, so the word may now be in a red zone, or another thread's. */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t word_at(const uintptr_t *frame_address,
                                                                           size_t position)
{
    return frame_address[position];
}

/* The terms are added, so that no word has to wait for the one before. */
static uint64_t term_for(const uintptr_t *frame_address, size_t position)
{
    uint64_t mixed = cg_mix(word_at(frame_address, position) ^ (uint64_t)position << 48);
    return mixed ^ mixed >> 32;
}

static uint16_t tag_of(uint64_t key)
{
    return (uint16_t)(key >> 32) | 1U;
}

/* 0 unless the entry is for this key and these words. */
static cg_stack_id id_in(struct entry *entry, uint64_t key, const uintptr_t *frame_address)
{
    cg_stack_id id = GET(entry->id);
    if (GET(entry->tag) != tag_of(key))
        return 0;
    uint64_t check = key ^ id;
    size_t room = cg_words_above(frame_address);
    for (size_t i = 0, count = GET(entry->count); i < count; i++) {
        size_t position = GET(entry->positions[i]);
        if (position >= room)
            return 0;
        check += term_for(frame_address, position);
    }
    return check == GET(entry->check) ? id : 0;
}

/* A program repeats its calls in the same order, so the entry that followed this one is fetched ahead of its use. */
static void note_found(uint16_t number)
{
    if (GET(entries[last_found].next) != number)
        SET(entries[last_found].next, number);
    last_found = number;
    const char *next = (const char *)&entries[GET(entries[number].next)];
    __builtin_prefetch(next);
    __builtin_prefetch(next + CG_CACHE_LINE);
}

cg_stack_id cg_known_walk_find(uint64_t key, const uintptr_t *frame_address)
{
    uint16_t number = GET(entries[last_found].next);
    cg_stack_id id = id_in(&entries[number], key, frame_address);
    for (size_t way = 0; !id && way < WAYS; way++) {
        uint32_t slot = GET(slots[(key >> (64 - SLOT_BITS)) + way]);
        number = slot % ENTRIES;
        id = slot >> TAG_SHIFT == tag_of(key) ? id_in(&entries[number], key, frame_address) : 0;
    }
    if (id)
        note_found(number);
    return id;
}

static uint32_t age_of(uint32_t slot, uint16_t turn)
{
    return slot ? (uint16_t)(turn - slot) : UINT32_MAX;
}

void cg_known_walk_add(uint64_t key, const uintptr_t *frame_address, const struct cg_words_read *words, cg_stack_id id)
{
    if (!id || words->count > CG_MAX_WORDS_READ)
        return;
    uint16_t turn = (uint16_t)entries_taken++;
    struct entry *entry = &entries[turn % ENTRIES];
    uint64_t check = key ^ id;
    for (size_t i = 0; i < words->count; i++) {
        SET(entry->positions[i], words->positions[i]);
        check += term_for(frame_address, words->positions[i]);
    }
    SET(entry->count, (uint16_t)words->count);
    SET(entry->id, id);
    SET(entry->tag, tag_of(key));
    SET(entry->check, check);
    _Atomic uint32_t *ways = &slots[key >> (64 - SLOT_BITS)], *oldest = ways;
    for (size_t way = 1; way < WAYS; way++)
        if (age_of(GET(ways[way]), turn) > age_of(GET(*oldest), turn))
            oldest = &ways[way];
    SET(*oldest, (uint32_t)tag_of(key) << TAG_SHIFT | turn);
    /* More than WAYS walks with one key push each other out of the slots, and are then found only in their order. */
    note_found(turn % ENTRIES);
}
