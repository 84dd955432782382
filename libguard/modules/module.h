/* One image that the program loaded, rewritten or not, and the kernels in it. */
#pragma once

#include "libguard/modules/modules.h"
#include "libguard/modules/rewriting.h"

#define CG_PROXY_SETTINGS 7

/* See proxies.h. */
struct cg_proxy {
    CUcontext context; /* NULL once that has ended */
    CUfunction own;    /* the program's kernel in that context */
    CUmodule module;   /* these two are NULL if it couldn't be made */
    CUfunction function;
    int settings[CG_PROXY_SETTINGS];
    uint64_t settings_version;
};

struct cg_module {
    void *handle; /* a CUlibrary or a CUmodule; NULL once unloaded */
    bool is_library;
    char *file;
    enum cg_skip_reason skip_reason; /* CG_SKIP_NONE if it was rewritten */
    cg_units units;
    unsigned stack_growth;
    struct cg_map parameter_counts;   /* see parameters.h */
    struct cg_text cubin;             /* kept if its kernels get proxies */
    const struct cg_module *original; /* in a proxy's module: the one whose variables it uses, and its kernel there */
    CUfunction stands_for;

    /* The rest is under the modules' lock. */
    uint64_t load_number;
    bool never_freed;             /* a kernel of it was handed out, so it is never freed */
    struct cg_map functions;      /* by the hash of a kernel's name, its entry in the units; filled at the first need */
    struct cg_map twins;          /* the same entries, by the hash of their twins' names */
    struct cg_map kernels;        /* by the same hash, each struct cg_kernel that was handed out */
    CG_VECTOR(uintptr_t) handles; /* every handle that stands for it or its kernels; some may be stale */
    CG_VECTOR(struct cg_proxy *) proxies;
    uint64_t settings_version; /* grows when the program sets an attribute of one of its kernels */
};

typedef CG_VECTOR(struct cg_parameter) cg_parameters;

/* `file` may be NULL. NULL when out of memory. */
struct cg_module *cg_module_new(const char *file, bool is_library);
/* Frees an unloaded module. If a kernel of it was handed out, what reports may need is kept. */
void cg_module_retire(struct cg_module *module);

/* The entry of the kernel that has this name, or whose twin has. NULL if there is none. Hold the modules' lock. */
const struct cg_function *cg_module_function(struct cg_module *module, const char *name);
bool cg_module_has_twins(struct cg_module *module);
/* Whether cg_module_kernel would have to make the kernel. Hold the modules' lock. */
bool cg_module_lacks_kernel(struct cg_module *module, const char *name);
/* Returns the kernel of this name, or whose twin has it. The first call makes it, and takes `parameters`. Hold the
 * modules' lock. */
struct cg_kernel *cg_module_kernel(struct cg_module *module, const char *name, bool wanted, cg_parameters *parameters);
