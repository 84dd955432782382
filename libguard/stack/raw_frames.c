#include "libguard/stack/raw_frames.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FRAME_BYTES = 32 << 20, CHUNK_BYTES = 16 << 10 };

struct python_frame {
    struct cg_raw_frame raw;
    struct cg_frame symbolised;
    char names[];
};

struct cg_raw_frame *_Atomic cg_raw_frame_buckets[1 << CG_FRAME_BUCKET_BITS];

pthread_mutex_t cg_stack_store_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t bytes_used;

/* Frames are cut from chunks, so that those of one stack lie together in memory, which makes a walk quicker. */
static void *allocate(size_t size)
{
    static char *unused;
    static size_t unused_bytes;
    size = cg_round_up(size, alignof(struct cg_raw_frame));
    if (size > unused_bytes) {
        size_t bytes = cg_max(size, CHUNK_BYTES);
        char *chunk = bytes <= MAX_FRAME_BYTES - bytes_used ? calloc(1, bytes) : NULL;
        if (!chunk)
            return NULL;
        bytes_used += bytes;
        unused = chunk;
        unused_bytes = bytes;
    }
    unused += size;
    unused_bytes -= size;
    return unused - size;
}

static struct cg_raw_frame *publish(struct cg_raw_frame *frame, uint64_t key)
{
    frame->key = key;
    frame->next = *cg_raw_frame_bucket(key);
    *cg_raw_frame_bucket(key) = frame;
    return frame;
}

static struct cg_raw_frame *make_native(uintptr_t return_address)
{
    struct cg_raw_frame *frame = allocate(sizeof *frame);
    if (!frame)
        return NULL;
    frame->rule = cg_rule_for(return_address, &frame->function);
    frame->object = cg_object_at(return_address - 1);
    frame->ours = frame->object && frame->object->is_ours;
    return publish(frame, return_address);
}

struct cg_raw_frame *cg_raw_frame_add_native(uintptr_t return_address)
{
    int saved_errno = errno;
    pthread_mutex_lock(&cg_stack_store_lock);
    cg_objects_refresh();
    struct cg_raw_frame *frame = cg_raw_frame_find(return_address);
    if (!frame)
        frame = make_native(return_address);
    pthread_mutex_unlock(&cg_stack_store_lock);
    errno = saved_errno;
    return frame;
}

static struct cg_raw_frame *make_python(uint64_t key, const char *function, const char *file, unsigned line)
{
    size_t function_size = strlen(function) + 1, file_size = strlen(file) + 1;
    struct python_frame *made = allocate(sizeof *made + function_size + file_size);
    if (!made)
        return NULL;
    made->symbolised = (struct cg_frame){.function = memcpy(made->names, function, function_size),
                                         .file = memcpy(made->names + function_size, file, file_size),
                                         .line = line,
                                         .python = true};
    made->raw.python = true;
    made->raw.symbolised = (struct cg_frames){&made->symbolised, 1};
    return publish(&made->raw, key);
}

struct cg_raw_frame *cg_raw_frame_add_python(uint64_t key, const char *function, const char *file, unsigned line)
{
    pthread_mutex_lock(&cg_stack_store_lock);
    struct cg_raw_frame *frame = cg_raw_frame_find(key);
    if (!frame)
        frame = make_python(key, function, file, line);
    pthread_mutex_unlock(&cg_stack_store_lock);
    return frame;
}

bool cg_raw_frames_refresh(void)
{
    if (!cg_objects_stale())
        return false;
    int saved_errno = errno;
    pthread_mutex_lock(&cg_stack_store_lock);
    cg_objects_refresh();
    pthread_mutex_unlock(&cg_stack_store_lock);
    errno = saved_errno;
    return true;
}
