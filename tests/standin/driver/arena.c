/* Places blocks as the driver does: small ones 512 bytes apart in shared pages, large ones on pages of their own, and
 * each at the lowest free address. The arena is one memory file, so that pages can be mapped twice or shared. */
#include "tests/standin/driver/memory.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARENA_PAGES 32768U
#define ARENA_SIZE (ARENA_PAGES * DEVICE_PAGE)
#define LARGEST_SMALL (DEVICE_PAGE / 2)
#define SLAB_SLOTS (DEVICE_PAGE / SMALL_UNIT)
#define DEFAULT_MEMORY (4ULL << 30)
/* The start of each new block is filled with this, to expose code that counts on zeros. */
#define STALE_BYTE 0xcd
#define STALE_SIZE (64U << 10)

struct slab {
    struct heap *heap;
    uint64_t address;
    size_t used, first_free;
    size_t too_long; /* a run of slots that is known not to fit */
    struct block *slots[SLAB_SLOTS];
};

struct page {
    _Atomic unsigned devices;
    struct block *block, *mapping;
    struct slab *slab;
};

static uint64_t arena, memory_size, last_id;
static int arena_file;
static struct page pages[ARENA_PAGES];
static uint64_t memory_used[MAX_DEVICES];
static CG_VECTOR(struct block *) host_blocks;

static bool show_file(uint64_t address, uint64_t size, int file, uint64_t offset)
{
    return mmap(host_view(address), size, PROT_NONE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE, file, (off_t)offset) !=
           MAP_FAILED;
}

void arena_start(void)
{
    memory_size = setting("STANDIN_MEMORY", DEFAULT_MEMORY);
    void *range = mmap(NULL, ARENA_SIZE + DEVICE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    arena_file = memfd_create("standin", MFD_CLOEXEC);
    MUST(range != MAP_FAILED && arena_file >= 0 && ftruncate(arena_file, ARENA_SIZE) == 0);
    arena = cg_round_up((uintptr_t)range, DEVICE_PAGE);
    MUST(show_file(arena, ARENA_SIZE, arena_file, 0));
    /* Or a test that aborts on purpose may spend minutes on its core dump. */
    madvise(host_view(arena), ARENA_SIZE, MADV_DONTDUMP);
}

bool arena_holds(uint64_t address)
{
    return address - arena < ARENA_SIZE;
}

uint64_t device_memory_total(void)
{
    return memory_size;
}

uint64_t device_memory_free(int device)
{
    return memory_size - memory_used[device];
}

static struct page *page_of(uint64_t address)
{
    return &pages[(address - arena) / DEVICE_PAGE];
}

static uint64_t page_span(uint64_t address, uint64_t size)
{
    return cg_round_up(address + size, DEVICE_PAGE) - cg_round_down(address, DEVICE_PAGE);
}

void pages_allow(uint64_t address, uint64_t size, unsigned devices)
{
    uint64_t start = cg_round_down(address, DEVICE_PAGE);
    uint64_t span = page_span(address, size);
    MUST(mprotect(host_view(start), span, devices ? PROT_READ | PROT_WRITE : PROT_NONE) == 0);
    for (uint64_t at = start; at < start + span; at += DEVICE_PAGE)
        page_of(at)->devices = devices;
}

/* 0 if there is no room. The first page stays empty, so that there is unmapped memory below every block. */
static uint64_t find_pages(uint64_t span, uint64_t alignment)
{
    uint64_t start = cg_round_up(arena + DEVICE_PAGE, alignment);
    for (uint64_t at = start; arena_holds(at); at += DEVICE_PAGE) {
        if (at < start)
            continue;
        if (page_of(at)->block || page_of(at)->slab)
            start = cg_round_up(at + DEVICE_PAGE, alignment);
        else if (at + DEVICE_PAGE - start == span)
            return start;
    }
    return 0;
}

static struct block *describe(enum block_kind kind, uint64_t address, uint64_t size)
{
    return copy_bytes(&(struct block){.kind = kind, .address = address, .size = size, .id = ++last_id},
                      sizeof(struct block));
}

static void assign_pages(const struct block *block, struct block *owner)
{
    for (uint64_t at = 0; at < page_span(block->address, block->size); at += DEVICE_PAGE) {
        struct page *page = page_of(block->address + at);
        *(block->kind == BLOCK_MAPPED ? &page->mapping : &page->block) = owner;
    }
}

struct block *block_reserve(enum block_kind kind, uint64_t size, uint64_t alignment)
{
    uint64_t address = size <= ARENA_SIZE ? find_pages(page_span(0, size), cg_max(alignment, DEVICE_PAGE)) : 0;
    if (!address)
        return NULL;
    struct block *block = describe(kind, address, size);
    assign_pages(block, block);
    return block;
}

/* Managed memory can be oversubscribed, so it is never charged. */
static uint64_t cost(enum block_kind kind, uint64_t size)
{
    return kind == BLOCK_MANAGED ? 0 : page_span(0, size);
}

static void commit_pages(enum block_kind kind, uint64_t address, uint64_t size, int device)
{
    memory_used[device] += cost(kind, size);
    if (kind != BLOCK_PHYSICAL)
        pages_allow(address, size, kind == BLOCK_MANAGED ? ALL_DEVICES : 1U << device);
}

static void release_pages(enum block_kind kind, uint64_t address, uint64_t size, int device)
{
    memory_used[device] -= cost(kind, size);
    pages_allow(address, size, 0);
    fallocate(arena_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(address - arena),
              (off_t)page_span(0, size));
}

static size_t slots_for(uint64_t size)
{
    return (size + SMALL_UNIT - 1) / SMALL_UNIT;
}

static struct block *place_in_slab(struct slab *slab, enum block_kind kind, uint64_t size)
{
    size_t wanted = slots_for(size);
    if (wanted >= slab->too_long)
        return NULL;
    while (slab->first_free < SLAB_SLOTS && slab->slots[slab->first_free])
        slab->first_free++;
    for (size_t slot = slab->first_free, run = 0; slot < SLAB_SLOTS; slot++) {
        run = slab->slots[slot] ? 0 : run + 1;
        if (run < wanted)
            continue;
        struct block *block = describe(kind, slab->address + (slot + 1 - run) * SMALL_UNIT, size);
        while (run > 0)
            slab->slots[slot + 1 - run--] = block;
        slab->used += wanted;
        return block;
    }
    slab->too_long = wanted;
    return NULL;
}

static struct block *place_small(enum block_kind kind, uint64_t size, int device, struct heap *heap)
{
    CG_VECTOR_EACH (slab, &heap->slabs) {
        struct block *block = place_in_slab(*slab, kind, size);
        if (block)
            return block;
    }
    uint64_t address = cost(kind, size) <= device_memory_free(device) ? find_pages(DEVICE_PAGE, DEVICE_PAGE) : 0;
    if (!address)
        return NULL;
    struct slab *slab = new_bytes(sizeof *slab);
    slab->heap = heap;
    slab->address = address;
    slab->too_long = SIZE_MAX;
    page_of(address)->slab = slab;
    MUST(cg_vector_push(&heap->slabs, slab));
    commit_pages(kind, address, DEVICE_PAGE, device);
    return place_in_slab(slab, kind, size);
}

static struct block *place_large(enum block_kind kind, uint64_t size, int device)
{
    struct block *block = cost(kind, size) <= device_memory_free(device) ? block_reserve(kind, size, 0) : NULL;
    if (block)
        commit_pages(kind, block->address, size, device);
    return block;
}

struct block *block_new(enum block_kind kind, uint64_t size, int device, struct heap *heap)
{
    struct block *block =
        heap && size <= LARGEST_SMALL ? place_small(kind, size, device, heap) : place_large(kind, size, device);
    if (!block)
        return NULL;
    block->device = device;
    if (kind != BLOCK_PHYSICAL && kind != BLOCK_MANAGED)
        memset(host_view(block->address), STALE_BYTE, cg_min(size, STALE_SIZE));
    return block;
}

struct block *block_on_host(enum block_kind kind, void *address, uint64_t size)
{
    struct block *block = describe(kind, (uintptr_t)address, size);
    MUST(cg_vector_push(&host_blocks, block));
    return block;
}

struct block *pages_map(uint64_t address, uint64_t size, struct block *physical)
{
    struct block *mapping = describe(BLOCK_MAPPED, address, size);
    mapping->physical = physical;
    mapping->device = physical->device;
    assign_pages(mapping, mapping);
    MUST(show_file(address, size, arena_file, physical->address - arena));
    return mapping;
}

static void free_small(struct slab *slab, const struct block *block)
{
    size_t first = (block->address - slab->address) / SMALL_UNIT;
    for (size_t i = 0; i < slots_for(block->size); i++)
        slab->slots[first + i] = NULL;
    slab->used -= slots_for(block->size);
    slab->first_free = cg_min(slab->first_free, first);
    slab->too_long = SIZE_MAX;
    if (slab->used > 0)
        return;
    release_pages(block->kind, slab->address, DEVICE_PAGE, block->device);
    page_of(slab->address)->slab = NULL;
    CG_VECTOR_EACH (item, &slab->heap->slabs)
        if (*item == slab)
            VECTOR_DROP(&slab->heap->slabs, item);
    free(slab);
}

static void free_large(const struct block *block)
{
    uint64_t start = cg_round_down(block->address, DEVICE_PAGE);
    assign_pages(block, NULL);
    if (block->kind == BLOCK_MAPPED || block->kind == BLOCK_IMPORTED) {
        pages_allow(block->address, block->size, 0);
        MUST(show_file(start, page_span(block->address, block->size), arena_file, start - arena));
    } else if (block->kind != BLOCK_RESERVED) {
        release_pages(block->kind, start, block->size, block->device);
    }
}

static void free_on_host(const struct block *block)
{
    CG_VECTOR_EACH (item, &host_blocks)
        if (*item == block)
            VECTOR_DROP(&host_blocks, item);
    if (block->kind == BLOCK_PINNED)
        munmap(host_view(block->address), block->size);
}

void block_free(struct block *block)
{
    if (!arena_holds(block->address))
        free_on_host(block);
    else if (page_of(block->address)->slab)
        free_small(page_of(block->address)->slab, block);
    else
        free_large(block);
    free(block);
}

static void free_if_owned(struct block *block, CUcontext context)
{
    if (block && block->context == context)
        block_free(block);
}

void blocks_free_all(CUcontext context)
{
    for (struct page *page = pages; page < pages + ARENA_PAGES; page++) {
        free_if_owned(page->block, context);
        for (size_t slot = 0; page->slab && slot < SLAB_SLOTS; slot++)
            free_if_owned(page->slab->slots[slot], context);
    }
    for (size_t i = host_blocks.count; i-- > 0;)
        free_if_owned(host_blocks.items[i], context);
}

static struct block *if_holding(struct block *block, uint64_t address)
{
    return block && address - block->address < block->size ? block : NULL;
}

struct block *block_at(uint64_t address)
{
    if (arena_holds(address)) {
        const struct page *page = page_of(address);
        if (page->slab)
            return if_holding(page->slab->slots[address % DEVICE_PAGE / SMALL_UNIT], address);
        return reservation_at(address) ? page->mapping : if_holding(page->block, address);
    }
    CG_VECTOR_EACH (item, &host_blocks)
        if (if_holding(*item, address))
            return *item;
    return NULL;
}

struct block *reservation_at(uint64_t address)
{
    struct block *block = arena_holds(address) ? page_of(address)->block : NULL;
    return block && block->kind == BLOCK_RESERVED ? block : NULL;
}

bool host_blocks_overlap(uint64_t address, uint64_t size)
{
    CG_VECTOR_EACH (item, &host_blocks)
        if ((*item)->address < address + size && address < (*item)->address + (*item)->size)
            return true;
    return false;
}

bool devices_can_touch(unsigned devices, uint64_t address)
{
    if (arena_holds(address))
        return page_of(address)->devices & devices;
    pthread_mutex_lock(&driver_lock);
    bool mapped = host_blocks_overlap(cg_round_down(address, HOST_PAGE), HOST_PAGE);
    pthread_mutex_unlock(&driver_lock);
    return mapped;
}

struct shared_block block_export(const struct block *block)
{
    return (struct shared_block){getpid(), arena_file, block->address - arena, block->size};
}

struct block *block_import(const struct shared_block *shared)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", shared->process, shared->file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct block *block = block_reserve(BLOCK_IMPORTED, page_span(shared->offset, shared->size), 0);
    if (block) {
        MUST(show_file(block->address, block->size, file, cg_round_down(shared->offset, DEVICE_PAGE)));
        block->address += shared->offset % DEVICE_PAGE;
        block->size = shared->size;
    }
    close(file);
    return block;
}
