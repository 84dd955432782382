#include "libguard/stack/annotations.h"

#include "libguard/support/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Shapes can change at every step, so the store is limited. Once it is full, new stacks have no annotations. */
enum { BUCKET_BITS = 15, MAX_ENTRIES = 1 << 18, MAX_BYTES = 32 << 20, RECENT_STACKS = 1 << 12 };
#define IS_ANNOTATED (UINT32_C(1) << 31)

/* An annotated stack, or a text that is kept for later ones. */
struct entry {
    struct entry *next;
    uint64_t hash;
    uint32_t number;
    cg_stack_id stack;
    uint32_t launch, node; /* kept texts */
    const char *text;
};

static struct entry *_Atomic buckets[1 << BUCKET_BITS], *_Atomic entries[MAX_ENTRIES];
static _Atomic uint64_t last_number, bytes_used;
static _Atomic uint32_t node_era;

static CG_THREAD_LOCAL struct {
    const struct cg_tensor_form *tensor;
    uint32_t launch, node, node_era;
} current;

static uint32_t find(uint64_t hash)
{
    for (const struct entry *entry = buckets[hash >> (64 - BUCKET_BITS)]; entry; entry = entry->next)
        if (entry->hash == hash)
            return entry->number;
    return 0;
}

static bool is_full(void)
{
    return last_number >= MAX_ENTRIES || bytes_used >= MAX_BYTES;
}

/* Two threads may add the same entry at once, which only wastes one. */
static uint32_t add(struct entry head, const char *text)
{
    size_t text_size = strlen(text) + 1;
    uint64_t number = is_full() ? MAX_ENTRIES : ++last_number;
    struct entry *entry = number < MAX_ENTRIES ? malloc(sizeof *entry + text_size) : NULL;
    if (!entry)
        return 0;
    bytes_used += sizeof *entry + text_size;
    *entry = head;
    entry->number = (uint32_t)number;
    entry->text = memcpy(entry + 1, text, text_size);
    entries[number] = entry;
    struct entry *_Atomic *bucket = &buckets[head.hash >> (64 - BUCKET_BITS)];
    while (!atomic_compare_exchange_weak(bucket, &entry->next, entry)) {
    }
    return entry->number;
}

const struct cg_tensor_form *cg_annotate_allocation(const struct cg_tensor_form *tensor)
{
    const struct cg_tensor_form *previous = current.tensor;
    current.tensor = tensor;
    return previous;
}

uint32_t cg_annotation_keep(const char *text)
{
    uint64_t hash = XXH3_64bits(text, strlen(text));
    uint32_t number = find(hash);
    return number ? number : add((struct entry){.hash = hash}, text);
}

uint32_t cg_annotate_launch(uint32_t annotation)
{
    uint32_t previous = current.launch;
    current.launch = annotation;
    return previous;
}

static uint32_t current_node(void)
{
    return current.node && current.node_era == node_era ? current.node : 0;
}

uint32_t cg_annotate_node(uint32_t annotation)
{
    uint32_t previous = current_node();
    current.node = annotation;
    current.node_era = node_era;
    return previous;
}

void cg_annotations_end_nodes(void)
{
    node_era++;
}

static void add_list(struct cg_text *text, const int64_t *numbers, size_t count)
{
    cg_text_add(text, "\t");
    for (size_t i = 0; i < count; i++)
        cg_text_printf(text, "%" PRId64 ",", numbers[i]);
}

static uint32_t add_tensor(struct entry head, const struct cg_tensor_form *tensor)
{
    struct cg_text text = {0};
    cg_text_printf(&text, "tensor\t%s\t%u", tensor->dtype, tensor->element_size);
    add_list(&text, tensor->shape, tensor->rank);
    add_list(&text, tensor->strides, tensor->rank);
    cg_text_add(&text, "\n");
    uint32_t number = text.failed ? 0 : add(head, text.data);
    cg_text_free(&text);
    return number;
}

cg_stack_id cg_stack_annotated(cg_stack_id stack)
{
    const struct cg_tensor_form *tensor = current.tensor;
    struct entry head = {.stack = stack, .launch = tensor ? 0 : current.launch, .node = tensor ? 0 : current_node()};
    if (!stack || (!tensor && !head.launch && !head.node))
        return stack;
    head.hash =
        cg_hash_with(cg_mix(stack), tensor ? (uintptr_t)tensor->dtype : (uint64_t)head.launch << 32 | head.node);
    for (size_t i = 0; tensor && i < tensor->rank; i++)
        head.hash = cg_hash_with(cg_hash_with(head.hash, (uint64_t)tensor->shape[i]), (uint64_t)tensor->strides[i]);
    /* Stacks that are used together have neighbouring ids, so this takes few cache lines, unlike the buckets. */
    static _Atomic uint64_t last_by_stack[RECENT_STACKS];
    _Atomic uint64_t *last = &last_by_stack[stack % RECENT_STACKS];
    uint64_t label = cg_round_down(head.hash, MAX_ENTRIES);
    uint64_t difference = atomic_load_explicit(last, memory_order_relaxed) ^ label;
    if (difference && difference < MAX_ENTRIES)
        return (uint32_t)difference | IS_ANNOTATED;
    uint32_t number = find(head.hash);
    if (!number && !is_full()) {
        int saved_errno = errno;
        number = tensor ? add_tensor(head, tensor) : add(head, "");
        errno = saved_errno;
    }
    atomic_store_explicit(last, label | number, memory_order_relaxed);
    return number ? number | IS_ANNOTATED : stack;
}

static const struct entry *entry_of(uint32_t number)
{
    return number < MAX_ENTRIES ? entries[number] : NULL;
}

cg_stack_id cg_stack_plain(cg_stack_id stack)
{
    const struct entry *entry = entry_of(stack ^ IS_ANNOTATED);
    return entry ? entry->stack : stack;
}

struct cg_annotations cg_stack_annotations(cg_stack_id stack)
{
    const struct entry *entry = entry_of(stack ^ IS_ANNOTATED);
    const struct entry *call = entry && entry->launch ? entry_of(entry->launch) : entry;
    const struct entry *node = entry ? entry_of(entry->node) : NULL;
    return (struct cg_annotations){call ? call->text : "", node ? node->text : ""};
}

bool cg_annotations_agree(cg_stack_id first, cg_stack_id second)
{
    return strcmp(cg_stack_annotations(first).call, cg_stack_annotations(second).call) == 0;
}
