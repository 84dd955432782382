#include "shim/libraries/call.h"

#include "libguard/core/calls/runtime.h"
#include "shim/hook.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

/* Each of the libraries has an error with this number. */
#define SOME_ERROR 1
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Arguments beyond those that a function takes do no harm on either architecture, so one type serves for all. */
#define EIGHT(item) item, item, item, item, item, item, item, item
#define WORDS EIGHT(uint64_t), EIGHT(uint64_t), EIGHT(uint64_t), EIGHT(uint64_t)
#define FOUR_FROM(words, at) words[at], words[at + 1], words[at + 2], words[at + 3]
#define SIXTEEN_FROM(words, at) \
    FOUR_FROM(words, at), FOUR_FROM(words, at + 4), FOUR_FROM(words, at + 8), FOUR_FROM(words, at + 12)
#define ALL_OF(words) SIXTEEN_FROM(words, 0), SIXTEEN_FROM(words, 16)

typedef int real_function(double first, double second, WORDS);
typedef void row_body(struct cg_call *call, WORDS);

struct word {
    const char *start;
    size_t length;
};

static bool next_word(const char **text, struct word *word)
{
    word->start = *text + strcspn(*text, NAME_LETTERS);
    word->length = strspn(word->start, NAME_LETTERS);
    *text = word->start + word->length;
    return word->length;
}

static bool is(struct word word, const char *text)
{
    return strlen(text) == word.length && !strncmp(word.start, text, word.length);
}

/* Floating-point parameters are left out, as they travel in other registers. */
static bool next_parameter(const char **text, struct word *type, struct word *name)
{
    while (next_word(text, type) && next_word(text, name))
        if (!is(*type, "real"))
            return true;
    return false;
}

static struct cg_shape shape_of(struct cg_library_function *function)
{
    if (function->has_shape)
        return (struct cg_shape){function->shape.count, function->shape.narrow, function->shape.positive};
    struct cg_shape shape = {0};
    struct word type, name;
    for (const char *text = function->row->parameters; next_parameter(&text, &type, &name); shape.count++) {
        bool is_narrow = is(type, "int") || (!function->is_wide && (is(type, "dim") || is(type, "integer")));
        shape.narrow |= (uint32_t)is_narrow << shape.count;
        shape.positive |= (uint32_t)is(type, "dim") << shape.count;
    }
    function->shape.count = shape.count;
    function->shape.narrow = shape.narrow;
    function->shape.positive = shape.positive;
    function->has_shape = true;
    return shape;
}

int64_t cg_times(int64_t a, int64_t b)
{
    int64_t product;
    return a < 0 || b < 0 ? CG_DOUBT : __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

int64_t cg_plus(int64_t a, int64_t b)
{
    int64_t sum;
    return a < 0 || b < 0 ? CG_DOUBT : __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static bool find_stream(struct cg_call *call)
{
    struct cg_library *library = call->function->library;
    cg_getter_function *getter =
        (cg_getter_function *)cg_getter_of(&library->stream_getters, call->copy, library->stream_getter);
    return getter && call->arguments[0] && getter(call->arguments[0], &call->core.stream) == 0;
}

struct cg_text *cg_call_judge(struct cg_call *call, struct cg_operand operand, int64_t bytes)
{
    if (bytes < 0 || (operand.contents != CG_ANY_CONTENTS && !find_stream(call))) {
        call->core.is_in_doubt = true;
        return NULL;
    }
    operand.span.size = (uint64_t)bytes;
    return bytes ? cg_library_call_judge(&call->core, &operand) : NULL;
}

static bool mentions(const char *expression, struct word name)
{
    for (struct word word; next_word(&expression, &word);)
        if (word.length == name.length && !strncmp(word.start, name.start, name.length))
            return true;
    return false;
}

void cg_call_describe(const struct cg_call *call, struct cg_text *sizes, const char *expression)
{
    struct word type, name;
    const char *text = call->function->row->parameters;
    for (size_t index = 0; sizes && next_parameter(&text, &type, &name); index++)
        if (!is(type, "ptr") && mentions(expression, name))
            cg_text_printf(sizes, "%s%.*s=%" PRId64, sizes->length ? ", " : "", (int)name.length, name.start,
                           (int64_t)call->arguments[index]);
}

static void run_row(struct cg_call *call)
{
    ((row_body *)call->function->row->body)(call, ALL_OF(call->arguments));
}

static void close_if_open(struct cg_library_call **call)
{
    if (*call)
        cg_library_call_close(*call);
}

/* The entry points of functions.h jump here. `which` has the bits of the function's address plus the route. */
__attribute__((used)) int cg_library_entry(double first_real, double second_real, double which, ...)
{
    uintptr_t bits;
    memcpy(&bits, &which, sizeof bits);
    enum cg_route route = bits % _Alignof(struct cg_library_function);
    struct cg_library_function *function = (struct cg_library_function *)(bits - route);
    struct cg_call_site site = cg_call_site_of(function, route, __builtin_return_address(0));
    if (!site.real)
        return SOME_ERROR;

    /* The upper half of a 32-bit argument may hold anything, so extending its sign changes nothing for the library. */
    struct cg_shape shape = shape_of(function);
    uint64_t arguments[CG_MAX_ARGUMENTS] = {0};
    bool has_work = true;
    va_list list;
    va_start(list, which);
    for (unsigned index = 0; index < shape.count; index++) {
        uint64_t word = va_arg(list, uint64_t);
        arguments[index] = shape.narrow >> index & 1U ? (uint64_t)(int32_t)word : word;
        has_work &= !(shape.positive >> index & 1U) || (int64_t)arguments[index] > 0;
    }
    va_end(list);

    struct cg_call call;
    call.function = function;
    call.copy = site.copy;
    call.arguments = arguments;
    __attribute__((cleanup(close_if_open))) struct cg_library_call *open = NULL;
    bool is_wanted = cg_runtime_options()->library_checks && !cg_runtime_is_over();
    enum cg_row_kind kind = function->row->kind;
    if (is_wanted && kind == CG_NOTES_BEFORE)
        run_row(&call);
    if (is_wanted && kind == CG_CHECKS && has_work && !site.is_vendors && !cg_library_call_is_open() && cg_enter()) {
        cg_library_call_open(open = &call.core, function->symbol);
        run_row(&call);
        cg_leave();
    }
    int status = ((real_function *)site.real)(first_real, second_real, ALL_OF(arguments));
    if (is_wanted && kind == CG_NOTES_AFTER && status == 0)
        run_row(&call);
    if (open && open->is_faulty && status == 0 && cg_enter()) {
        cg_library_call_succeeded();
        cg_leave();
    }
    return status;
}
