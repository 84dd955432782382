/* Contexts, and the work that is queued in them or captured into graphs. */
#pragma once

#include "tests/standin/driver/memory.h"

#define MAX_THREADS_PER_BLOCK 1024
#define DEFAULT_SHARED_LIMIT (48 << 10)
#define LARGEST_SHARED_LIMIT (227 << 10)
#define MULTIPROCESSORS 4
#define COMPUTE_MAJOR 9

struct CUctx_st {
    int device;
    bool alive;
    unsigned retains; /* of a primary context */
    uint64_t id;      /* changes on reset */
    CUresult fault;   /* sticky */
    unsigned peers;   /* the other devices whose memory it may touch, one bit each */
    struct heap plain, managed, variables;
    CUstream legacy;
    CG_VECTOR(CUstream) streams;
    CG_VECTOR(CUevent) events;
    CG_VECTOR(CUmodule) modules;
};

CUresult devices_start(void);
CUresult device_check(CUdevice device);
CUcontext current_context(void);
/* Alive, and not faulted. */
CUresult context_check(CUcontext context);

enum work_kind {
    WORK_NOTHING,
    WORK_KERNEL,
    WORK_COPY,
    WORK_FILL,
    WORK_HOST_FUNCTION,
    WORK_WRITE_VALUE,
    WORK_WAIT_VALUE,
    WORK_HOLD,
    WORK_ALLOCATE, /* the rest are made only by graphs */
    WORK_FREE,
    WORK_CHILD_GRAPH,
};

struct launch {
    CUfunction function;
    unsigned grid[3], block[3], shared_size;
};

struct work {
    enum work_kind kind;
    void *bytes; /* owned: a kernel's arguments, or a copy's staged source */
    size_t byte_count;
    union {
        struct launch launch;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        struct {
            CUhostFn function;
            CUstreamCallback callback;
            CUstream stream;
            void *data;
        } host;
        struct {
            uint64_t address, value;
            unsigned size, comparison;
        } word;
        struct {
            uint64_t address, size;
            int device;
        } memory;
        CUgraph child;
    };
};

/* Each runs without the lock, and returns the fault that it caused. */
CUresult run_kernel(const struct work *work, unsigned devices);
CUresult run_copy(const struct work *work);
CUresult run_fill(const CUDA_MEMSET_NODE_PARAMS *fill);

CUresult copy_check(const CUDA_MEMCPY3D *copy);
CUresult fill_check(const CUDA_MEMSET_NODE_PARAMS *fill);
/* Checks the launch, resolves a CUkernel, and copies the arguments into `work`. */
CUresult kernel_work(struct work *work, CUcontext context, struct launch launch, void **arguments, void **extra);

/* A point in a stream: reached once `sequence` items of its work are done. */
struct mark {
    CUstream stream;
    uint64_t sequence;
};

/* Never freed, as marks may outlive it. */
struct CUstream_st {
    CUcontext context;
    unsigned flags;
    int priority;
    uint64_t id, submitted, done, captured;
    struct queued *first, *last;
    bool running, held, destroyed, has_worker;
    pthread_cond_t wake;
    struct capture *capture;
    bool unjoined; /* it has captured work that no other stream of the capture waits for */
    CUstream older;
};

struct CUevent_st {
    CUcontext context;
    unsigned flags;
    struct mark mark;
    uint64_t capture_id; /* of the capture that it was last recorded in, or 0 */
};

CUstream stream_new(CUcontext context, unsigned flags, int priority);
void stream_destroy(CUstream stream);
/* Turns the program's handle, special values included, into a stream of a healthy context. */
CUresult stream_resolve(CUstream *stream);
/* Queues or captures the work, and takes over its bytes. */
CUresult stream_submit(CUstream stream, struct work work);
/* Queues it behind `after`, and behind what the rules of the legacy stream add. */
struct mark stream_enqueue(CUstream stream, struct work work, struct mark after);
bool mark_reached(struct mark mark);
/* These let go of the lock meanwhile. */
void mark_wait(struct mark mark);
CUresult stream_wait(CUstream stream);
CUresult context_wait(CUcontext context);

/* Those that refuse also invalidate the captures that were violated. */
CUresult capture_refuse_unsafe_call(void);
CUresult capture_refuse_legacy_use(CUstream stream);
CUresult capture_refuse_wait(CUstream stream);
CUresult capture_refuse_context_wait(CUcontext context);
CUresult capture_refuse_event_query(CUevent event);
CUresult capture_add(CUstream stream, struct work work);
CUresult capture_record_event(CUstream stream, CUevent event);
CUresult capture_wait_event(CUstream stream, CUevent event);
void capture_abandon(CUstream stream);

CUgraph graph_new(void);
CUgraphNode graph_add(CUgraph graph, struct work work);
void graph_free(CUgraph graph);
CUresult graph_allocation(struct work *work, uint64_t size, int device);
CUresult graph_release(struct work *work, uint64_t address);

void modules_unload_all(CUcontext context);
