/* Reads one JSON value, in time and memory linear in its size. */
#pragma once

#include "libguard/support/vector.h"

#define CG_JSON_DEEPEST 64
#define CG_JSON_MAX_VALUES (16 << 20)

enum cg_json_type {
    CG_JSON_NULL,
    CG_JSON_FALSE,
    CG_JSON_TRUE,
    CG_JSON_NUMBER,
    CG_JSON_STRING,
    CG_JSON_ARRAY,
    CG_JSON_OBJECT
};

/* The values of a document lie in one array, each followed by those inside it. */
struct cg_json {
    enum cg_json_type type;
    uint32_t span;    /* itself and all inside it */
    const char *key;  /* in an object */
    const char *text; /* a string's contents, or where a number starts */
};

struct cg_json_document {
    CG_VECTOR(struct cg_json) values;
    const char *problem;
};

/* Decodes strings in place, so `text` must outlast the result. NULL on failure, with the cause in `problem`. The
 * document starts as all zeros and may be used again; free its vector at the end. */
const struct cg_json *cg_json_parse(struct cg_json_document *document, char *text);

/* These take NULL, and a value of the wrong type, as an absent one. */
const struct cg_json *cg_json_member(const struct cg_json *object, const char *key);
/* The element after `previous`, or the first for NULL. NULL at the end. */
const struct cg_json *cg_json_next(const struct cg_json *array, const struct cg_json *previous);
size_t cg_json_length(const struct cg_json *array);
/* An empty string is absent too. */
const char *cg_json_get_string(const struct cg_json *object, const char *key);
bool cg_json_get_flag(const struct cg_json *object, const char *key);
/* A whole number, or one in a string, as addresses are. A negative one wraps. 0 if absent. */
uint64_t cg_json_as_number(const struct cg_json *value);
uint64_t cg_json_get_number(const struct cg_json *object, const char *key);

#define CG_JSON_EACH(element, array)                                       \
    for (const struct cg_json *element##_array = (array), *element = NULL; \
         (element = cg_json_next(element##_array, element));)
