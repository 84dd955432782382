/* Which module, and which kernel in it, each of the driver's handles stands for. The hooks report the handles that the
 * program is given; cg_kernel_of asks the driver about any other. */
#pragma once

#include "libguard/modules/modules.h"

/* Takes `module`, which was just loaded as `handle`. False, leaving it to the caller, when out of memory. */
bool cg_handles_add_module(struct cg_module *module, void *handle);
/* Call the first before unloading a CUmodule or CUlibrary, and the second afterwards. The driver may give the handle to
 * another thread's load in between, and the load's number keeps that new module from being forgotten. */
uint64_t cg_handles_load_number(const void *handle);
void cg_handles_forget_module(const void *handle, uint64_t load_number);

void cg_handles_add_module_of_library(CUmodule module, CUlibrary library);
void cg_handles_add_function(CUfunction function, CUmodule module, const char *name);
void cg_handles_add_kernel(CUkernel kernel, CUlibrary library, const char *name);
/* Adds the kernels that cuLibraryEnumerateKernels wrote to an array of `room` items. */
void cg_handles_add_kernels(const CUkernel *kernels, unsigned room, CUlibrary library);
void cg_handles_add_function_of_kernel(CUfunction function, CUkernel kernel);

/* Asks the driver about a function or kernel that no hook has reported. */
void cg_handles_identify(CUfunction function);

/* What is known of a handle, for as long as the caller holds the modules' lock. */
struct cg_handle_view {
    struct cg_module *module;
    const char *name;
    CUcontext context; /* NULL for a CUlibrary or a CUkernel */
    struct cg_proxy **proxy;
};

struct cg_handle_view cg_handles_view(const void *value);

/* What is known of a kernel's twin or, for a twin, of the program's kernel. All is NULL if there is neither. */
struct cg_pairing {
    CUfunction counterpart;
    char *name;        /* to look up, if `counterpart` isn't known yet; the caller frees it */
    CUlibrary library; /* to look it up in, if the handle is a CUkernel */
};

struct cg_pairing cg_handles_pairing(CUfunction function);
void cg_handles_pair(CUfunction function, CUfunction counterpart, const char *name);
bool cg_handles_is_twin(CUfunction function);
/* These two take a CUmodule or a CUlibrary. */
bool cg_handles_has_twins(const void *handle);
bool cg_handles_name_is_twin(const void *module, const char *name);

/* Counts the different kernels that cg_kernel_of was asked about, so it grows only when a new one is launched. */
uint64_t cg_kernels_seen(void);

/* It grows whenever a handle may come to mean another kernel, proxy or twin. Under the modules' lock. */
extern uint64_t cg_handles_era;
