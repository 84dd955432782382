/*
 * The program's device code: rewritten as it is loaded, and known by its handles afterwards. Thread-safe. This part
 * never calls the core, and holds its lock only briefly, so the core may call it with its own lock held.
 */
#pragma once

#include "libguard/driver/driver.h"
#include "libguard/instrument/unit.h"
#include "libguard/options/options.h"

struct cg_module;

struct cg_parameter {
    uint32_t offset, size;
};

/* Lasts until the process ends, unloaded or not, as findings and the summary may name it later. */
struct cg_kernel {
    const char *mangled;
    const char *library;      /* the file that its image came from, or NULL */
    struct cg_module *module; /* the rewritten module that holds it, or NULL */
    bool checked;
    bool may_trap;               /* it is checked, and may reach a trap, a breakpoint or an assertion */
    bool has_unchecked_access;   /* it is checked, but it or a function that it may call has an access that isn't */
    bool twin_uses_table;        /* the bounds that come with a launch don't serve all its accesses */
    bool checks_values;          /* it has the checks of init_check */
    bool excluded;               /* unchecked because of kernel_name or kernel_name_exclude */
    const char *reason, *advice; /* if unchecked: a word such as "no-ptx", and a sentence with the fix */
    uint32_t unchecked_instructions;
    unsigned stack_growth; /* if not 0, pass it to cg_stack_limit_raise before a launch */
    const struct cg_parameter *parameters;
    size_t parameter_count;
    const struct cg_twin *twin; /* or NULL; see twins.h */
    void *history;              /* the core's, under its lock; NULL at first */
};

void cg_modules_init(const struct cg_driver *driver, const struct cg_options *options);

/* For a CUfunction or a CUkernel, however the program got it. One hash lookup after the first time. NULL only when out
 * of memory or if the driver refuses the handle. */
struct cg_kernel *cg_kernel_of(CUfunction function);

/* A rewritten module has one unit, or several if it was linked. Units last until the process ends, without text. */
size_t cg_module_unit_count(const struct cg_module *module);
const struct cg_unit *cg_module_unit(const struct cg_module *module, size_t index);
/* The CUmodule or CUlibrary that has its variables; NULL once it has been unloaded. */
const void *cg_module_handle(const struct cg_module *module);
/* Where a variable is in the current context. `size` may be NULL. CUDA_ERROR_NOT_FOUND for an empty name, and for one
 * in a unit for another kind of GPU. */
CUresult cg_module_variable(const struct cg_module *module, const char *name, CUdeviceptr *address, size_t *size);

/* Call this when a context ends: the driver may reuse the values of its module and function handles. */
void cg_modules_forget_context(CUcontext context);

/* The only mutex of this folder. Its holder takes no other lock but malloc's, and never calls the driver. */
void cg_modules_lock(void);
void cg_modules_unlock(void);
