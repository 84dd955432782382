#include "shim/hook_table.h"

#include <link.h>
#include <string.h>

/* The first release with per-thread default streams. */
#define PER_THREAD_SINCE 7000

/* The linker defines these around each section. */
#define SECTION_EDGE(symbol) __asm__(symbol) __attribute__((visibility("hidden")))
extern struct cg_hook *const first_hook[] SECTION_EDGE("__start_cg_hooks");
extern struct cg_hook *const end_of_hooks[] SECTION_EDGE("__stop_cg_hooks");
extern struct cg_library_hook *const first_library_hook[] SECTION_EDGE("__start_cg_library_hooks");
extern struct cg_library_hook *const end_of_library_hooks[] SECTION_EDGE("__stop_cg_library_hooks");
extern struct cg_library_function *const first_function[] SECTION_EDGE("__start_cg_library_functions");
extern struct cg_library_function *const end_of_functions[] SECTION_EDGE("__stop_cg_library_functions");

struct cg_hook *cg_hook_for_symbol(const char *symbol)
{
    for (struct cg_hook *const *row = first_hook; row != end_of_hooks; row++)
        if (!strcmp((*row)->symbol, symbol))
            return *row;
    return NULL;
}

struct cg_library_hook *cg_library_hook_for_symbol(const char *symbol)
{
    for (struct cg_library_hook *const *row = first_library_hook; row != end_of_library_hooks; row++)
        if (!strcmp((*row)->symbol, symbol))
            return *row;
    return NULL;
}

struct cg_library_function *cg_function_for_symbol(const char *symbol)
{
    for (struct cg_library_function *const *row = first_function; row != end_of_functions; row++)
        if (!strcmp((*row)->symbol, symbol))
            return *row;
    return NULL;
}

static bool is_better(const struct cg_hook *hook, const struct cg_hook *best, bool per_thread)
{
    return !best || hook->version > best->version || (hook->version == best->version && hook->per_thread == per_thread);
}

struct cg_hook *cg_hook_for_request(const char *name, int version, bool per_thread)
{
    struct cg_hook *best = NULL;
    per_thread &= version >= PER_THREAD_SINCE;
    for (struct cg_hook *const *row = first_hook; row != end_of_hooks; row++) {
        struct cg_hook *hook = *row;
        if (!strcmp(hook->name, name) && hook->version <= version && (per_thread || !hook->per_thread) &&
            is_better(hook, best, per_thread))
            best = hook;
    }
    return best;
}

int cg_hook_first_version(const struct cg_hook *hook)
{
    return hook->per_thread && hook->version < PER_THREAD_SINCE ? PER_THREAD_SINCE : hook->version;
}

struct search {
    uintptr_t address;
    bool is_tool;
};

static int examine_library(struct dl_phdr_info *library, size_t size, void *data)
{
    static const char *const tools[] = {"libToolsInjection", "libcupti",        "libcuda-injection",      "libnvperf",
                                        "libsanitizer-",     "libcudadebugger", "libInterceptorInjection"};
    struct search *search = data;
    (void)size;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD || search->address - library->dlpi_addr - segment->p_vaddr >= segment->p_memsz)
            continue;
        const char *slash = strrchr(library->dlpi_name, '/'), *file = slash ? slash + 1 : library->dlpi_name;
        for (size_t index = 0; index < CG_COUNT(tools); index++)
            search->is_tool |= !strncmp(file, tools[index], strlen(tools[index]));
        return 1;
    }
    return 0;
}

bool cg_is_tool_code(const void *address)
{
    struct search search = {(uintptr_t)address, false};
    dl_iterate_phdr(examine_library, &search);
    return search.is_tool;
}
