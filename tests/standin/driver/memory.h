/* Device memory is host memory: one reserved arena of 2 MiB pages, in which a device address is a host address. */
#pragma once

#include "libguard/support/vector.h"
#include "tests/standin/driver/api.h"

#define MAX_DEVICES 8
#define ALL_DEVICES ((1U << MAX_DEVICES) - 1)
#define DEVICE_PAGE (2ULL << 20)
#define SMALL_UNIT 512U
#define HOST_PAGE 4096U

/* Removes the element that `item` points to, and puts the last one in its place. */
#define VECTOR_DROP(vector, item) (*(item) = (vector)->items[--(vector)->count])

enum block_kind {
    BLOCK_DEVICE,
    BLOCK_MANAGED,
    BLOCK_VARIABLES, /* of a module */
    BLOCK_POOLED,
    BLOCK_GRAPH,
    BLOCK_PHYSICAL, /* made by cuMemCreate; its own pages are never accessible */
    BLOCK_RESERVED,
    BLOCK_MAPPED,
    BLOCK_IMPORTED,
    BLOCK_PINNED,
    BLOCK_REGISTERED,
};

struct block {
    uint64_t address, size, id;
    enum block_kind kind;
    int device;
    CUcontext context; /* NULL if it outlives contexts */
    CUmemoryPool pool;
    bool freed;             /* a pooled or graph block whose address is still taken */
    unsigned references;    /* to a physical or imported block */
    struct block *physical; /* behind a mapping */
    uint64_t origin;        /* tells imported blocks apart */
};

/* Where small blocks of one owner share pages. */
struct heap {
    CG_VECTOR(struct slab *) slabs;
};

static inline void *host_view(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

void arena_start(void);
bool arena_holds(uint64_t address);
uint64_t device_memory_total(void);
uint64_t device_memory_free(int device);

/* NULL when the device is full. Without a heap, the block has its pages to itself. */
struct block *block_new(enum block_kind kind, uint64_t size, int device, struct heap *heap);
/* Pages that cost the device nothing, and can't be accessed yet. NULL when the arena is full. */
struct block *block_reserve(enum block_kind kind, uint64_t size, uint64_t alignment);
struct block *block_on_host(enum block_kind kind, void *address, uint64_t size);
void block_free(struct block *block);
void blocks_free_all(CUcontext context);
/* The block that holds the address, at its requested size; in a reserved range, the mapping if there is one. */
struct block *block_at(uint64_t address);
struct block *reservation_at(uint64_t address);
bool host_blocks_overlap(uint64_t address, uint64_t size);

/* Lets a set of devices, one bit each, touch these pages. */
void pages_allow(uint64_t address, uint64_t size, unsigned devices);
/* Shows `physical` at `address`, inside a reserved range. block_free undoes it. */
struct block *pages_map(uint64_t address, uint64_t size, struct block *physical);
/* Whether one of `devices` can touch the byte. Call without the lock. */
bool devices_can_touch(unsigned devices, uint64_t address);

/* 0 outside the texture. A destroyed texture keeps its memory until its handle is reused. Call without the lock. */
uint64_t texel_address(uint64_t handle, uint32_t index);

/* Fits in an IPC handle. */
struct shared_block {
    int process, file;
    uint64_t offset, size;
};

struct shared_block block_export(const struct block *block);
/* NULL if the exporter can't be reached. */
struct block *block_import(const struct shared_block *shared);

/* Releases the pooled blocks whose frees have been reached. */
void pools_trim(void);
/* Resolves a block that isn't from cuMemAlloc, for cuMemFree. */
CUresult pooled_free(struct block *block);
