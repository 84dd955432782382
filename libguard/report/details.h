/* The details of a finding: its names demangled, its stacks symbolised and its enums in the words of the JSON log. The
 * library makes them from a cg_finding and `cudaguard report` from a log, so that both print and merge alike. */
#pragma once

#include "libguard/report/finding.h"
#include "libguard/stack/annotations.h"
#include "libguard/support/vector.h"

#define CG_LOG_VERSION 1

struct cg_details_buffer {
    bool known, freed;
    uint64_t address, size;
    const char *name;
    struct cg_frames stack, freed_stack;
};

struct cg_details_argument {
    unsigned parameter;
    uint64_t value;
    struct cg_details_buffer buffer;
};

struct cg_details_suspect {
    const char *kernel, *mangled;
    struct cg_frames stack;
    bool in_graph, newest;
    struct cg_details_argument *arguments;
    size_t argument_count;
};

struct cg_details_tensor {
    const char *dtype; /* NULL if there is no tensor */
    uint64_t element_size;
    uint64_t offset; /* of its pointer in the buffer, in bytes */
    size_t rank;
    int64_t shape[CG_MAX_RANK], strides[CG_MAX_RANK];
    bool as_allocated; /* the kernel may have been given a view of it */
};

struct cg_details_setting {
    const char *name, *value;
};

struct cg_details_settings {
    struct cg_details_setting *items;
    size_t count;
};

/* NULL or 0 means that a member doesn't apply. `kind` is never NULL. */
struct cg_details {
    const char *kind, *detector, *access, *space, *api, *argument, *kernel, *mangled, *library, *file, *source, *note;
    const char *test; /* the test that was running, as cudaguard_name_test named it */
    bool warning, has_address, has_thread, has_pc, backward;
    uint64_t address, size;
    int device; /* -1 if unknown */
    unsigned line, site, pc;
    /* The access's own place, if that is in a library's header. `file` and `line` are then the user's call. */
    const char *header_file;
    /* The copy that torch.compile compiled, if `file` and `line` are the user's original. */
    const char *generated_file;
    unsigned header_line, generated_line;
    uint32_t block[3], thread[3];
    struct cg_launch_shape shape;
    struct cg_details_tensor tensor;
    struct cg_details_settings constants, config;
    /* In a backward pass, the first is the node, and the second the operator that the node called. */
    const char *operator_name, *inner_operator;
    struct cg_frames stack, capture_stack, forward_stack;
    struct cg_details_buffer allocation, landed_in;
    struct cg_details_suspect *suspects;
    size_t suspect_count;
    CG_VECTOR(void *) owned;
};

/* The string members of cg_details, each with its key in the JSON log. */
struct cg_details_string {
    const char *key;
    size_t offset;
};

#define CG_DETAILS_STRING_COUNT 17
extern const struct cg_details_string cg_details_strings[CG_DETAILS_STRING_COUNT];

extern const char *const cg_kind_words[CG_KIND_FAULT + 1];
extern const char *const cg_detector_words[CG_DETECTOR_DEVICE + 1];
/* Returns the cg_kind that `word` names, or -1. */
int cg_kind_of_word(const char *word);

/* Fills in the details of a detector's finding. When memory runs out, some are left empty. */
void cg_details_of(struct cg_details *details, const struct cg_finding *finding);
/* Returns `memory`, which may be NULL, and frees it along with the details. On failure, frees it and returns NULL. */
void *cg_details_own(struct cg_details *details, void *memory);
/* Returns a zeroed array that the details own. It is NULL if `count` is 0, and when out of memory. */
void *cg_details_own_array(struct cg_details *details, size_t count, size_t size);
/* Returns a copy that the details own. It is NULL if `string` is NULL or empty, and when out of memory. */
const char *cg_details_copy(struct cg_details *details, const char *string);
void cg_details_free(struct cg_details *details);

bool cg_details_is(const struct cg_details *details, enum cg_kind kind);
bool cg_details_is_from(const struct cg_details *details, enum cg_detector detector);
const char *cg_details_severity(const struct cg_details *details);
/* Returns the offset of the access from the start of its allocation, or 0 if either is unknown. */
int64_t cg_details_offset(const struct cg_details *details);
/* Returns the host stack to blame: a leak's allocation, the likeliest suspect's launch, or else the finding's own. */
struct cg_frames cg_details_blamed_stack(const struct cg_details *details);
/* Where the program launched the kernel. For a graph's kernel that is its capture, and not the replay. */
struct cg_frames cg_details_launch_stack(const struct cg_details *details);
/* Returns the innermost frame in the user's code, or else the innermost of all. NULL for an empty stack. */
const struct cg_frame *cg_user_frame(struct cg_frames stack);
/* Returns the finding's kernel, or else its likeliest suspect. The names are NULL if it has neither. */
struct cg_details_suspect cg_details_blamed_kernel(const struct cg_details *details);
/* Returns the file to blame, or NULL, and stores the line: the finding's own, or else the blamed stack's. */
const char *cg_details_blamed_line(const struct cg_details *details, unsigned *line);

/* If the access is in a library's header, makes the user's line on the host the finding's own. */
void cg_details_blame_user(struct cg_details *details);

/* Returns a hash that is equal for repeats of one bug, in any process, since no address goes into it. It is never 0. */
uint64_t cg_details_key(const struct cg_details *details);
/* Among a process's kernel accesses with one key, those that share any of these are one bug: the launch's stack, the
 * buffer's, or both as seen from their common caller. Returns how many it stored, which is 0 for other findings. */
#define CG_CALL_KEY_COUNT 3
size_t cg_details_call_keys(const struct cg_details *details, uint64_t key, uint64_t keys[CG_CALL_KEY_COUNT]);
/* These hash one more value into a key for a cg_map. The result is never 0. */
uint64_t cg_key_with(uint64_t key, uint64_t number);
uint64_t cg_key_with_string(uint64_t key, const char *string);
