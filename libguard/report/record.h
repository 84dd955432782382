/*
 * A finding as its reader sees it: symbolised, and in the words of the JSON log. The library makes one from a
 * detector's finding, and `cudaguard report` from a log's line, so that both render and merge them alike.
 */
#pragma once

#include "libguard/report/finding.h"
#include "libguard/support/vector.h"

#define CG_LOG_VERSION 1

struct cg_record_buffer {
    bool known, freed;
    uint64_t address, size;
    const char *name;
    struct cg_frames stack, freed_stack;
};

struct cg_record_argument {
    unsigned parameter;
    uint64_t value;
    struct cg_record_buffer buffer;
};

struct cg_record_suspect {
    const char *kernel, *mangled;
    struct cg_frames stack;
    bool in_graph;
    struct cg_record_argument *arguments;
    size_t argument_count;
};

/* NULL or 0 means that a member doesn't apply. `kind` is never NULL. */
struct cg_finding_record {
    const char *kind, *detector, *access, *space, *api, *kernel, *mangled, *library, *file, *source, *note;
    bool warning, has_address, has_thread;
    uint64_t address, size;
    int device; /* -1 if unknown */
    unsigned line, site;
    uint32_t block[3], thread[3];
    struct cg_frames stack;
    struct cg_record_buffer allocation, landed_in;
    struct cg_record_suspect *suspects;
    size_t suspect_count;
    CG_VECTOR(void *) owned;
};

/* The record's strings, by their keys in the log. */
struct cg_record_string {
    const char *key;
    size_t offset;
};

#define CG_RECORD_STRING_COUNT 11
extern const struct cg_record_string cg_record_strings[CG_RECORD_STRING_COUNT];

extern const char *const cg_kind_words[CG_KIND_FAULT + 1];
extern const char *const cg_detector_words[CG_DETECTOR_DEVICE + 1];
/* -1 if `word` isn't a kind. */
int cg_kind_of_word(const char *word);

/* Out of memory, the record only lacks detail. */
void cg_record_describe(struct cg_finding_record *record, const struct cg_finding *finding);
/* Makes `memory`, which may be NULL, the record's own and returns it. If that fails it is freed, and NULL returned. */
void *cg_record_own(struct cg_finding_record *record, void *memory);
/* Zeroed. NULL if `count` is 0, and when out of memory. */
void *cg_record_own_array(struct cg_finding_record *record, size_t count, size_t size);
void cg_record_free(struct cg_finding_record *record);

bool cg_record_is(const struct cg_finding_record *record, enum cg_kind kind);
bool cg_record_is_from(const struct cg_finding_record *record, enum cg_detector detector);
const char *cg_record_severity(const struct cg_finding_record *record);
/* Of the access, from the start of its allocation. */
int64_t cg_record_offset(const struct cg_finding_record *record);
/* The host code to blame: the allocation of a leak, the likeliest suspect's launch, or else the record's own stack. */
struct cg_frames cg_record_blamed_stack(const struct cg_finding_record *record);
/* The innermost frame in the user's code; failing that, the innermost; NULL if there are none. */
const struct cg_frame *cg_user_frame(struct cg_frames stack);
/* The record's kernel, or else its likeliest suspect. The names are NULL if it has neither. */
struct cg_record_suspect cg_record_blamed_kernel(const struct cg_finding_record *record);
/* The line to blame: the record's own, or that of the blamed stack. NULL if there is none. */
const char *cg_record_blamed_line(const struct cg_finding_record *record, unsigned *line);

/* Equal for repeats of one bug, in any process: it holds no address. Never 0. */
uint64_t cg_record_key(const struct cg_finding_record *record);
/* A key for the pair. Never 0. */
uint64_t cg_key_with(uint64_t key, uint64_t number);
uint64_t cg_key_with_string(uint64_t key, const char *string);
