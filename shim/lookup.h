/* Symbol lookup, for hooks on libraries other than the driver. */
#pragma once

#include <stdbool.h>

/* glibc's dlsym, past our hook. RTLD_NEXT counts from this library. */
void *cg_real_dlsym(void *handle, const char *symbol);

/* As dlvsym, but it never finds our own exports. */
void *cg_versioned_symbol(void *handle, const char *symbol, const char *version);
/* A handle, to be closed, of the library that holds `address`. NULL if that is the program, or no file. */
void *cg_open_file_at(const void *address);

/* Whether the program's calls of dlsym reach us first. */
bool cg_dlsym_is_ours(void);

/* Exports of ours that stand in for another library's, such as nvrtcGetCUBIN. When the program asks dlsym for
 * `symbol` and some library has it, the program gets `ours`, and `real` is set to what was found. */
struct cg_library_hook {
    const char *symbol;
    void *ours;
    void *_Atomic real;
};

/* Declares `hook_<function>` for a function that we define and export under its own name. */
#define CG_LIBRARY_HOOK(function)                                                                            \
    static struct cg_library_hook hook_##function = {#function, (void *)(function), NULL};                   \
    static struct cg_library_hook *const row_##function __attribute__((used, section("cg_library_hooks"))) = \
        &hook_##function

/* The function that ours stands in for, from any loaded library, those opened with RTLD_LOCAL too; or NULL. */
void *cg_library_hook_real(struct cg_library_hook *hook);
/* The same search, for a symbol that we don't stand in for. Takes the loader's lock. */
void *cg_find_loaded_symbol(const char *symbol);
void *cg_find_versioned_symbol(const char *symbol, const char *version);
