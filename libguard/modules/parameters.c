#include "libguard/modules/parameters.h"

#include "libguard/image/attributes.h"
#include "libguard/image/cubin.h"
#include "libguard/modules/environment.h"

#include <string.h>

#define PARAMETER_LIMIT 32768
#define KERNEL_SECTION ".nv.info."

/* Parameters that only an unknown kind of record describes must not pass for none. */
static size_t count_in_section(struct cg_bytes section)
{
    size_t count = 0;
    bool has_parameters = false;
    struct cg_reader records = {.bytes = section};
    for (struct cg_attribute attribute; cg_attribute_next(&records, &attribute);) {
        count += attribute.kind == CG_ATTRIBUTE_PARAMETER || attribute.kind == CG_ATTRIBUTE_LARGE_PARAMETER;
        has_parameters |= attribute.kind == CG_ATTRIBUTE_PARAMETER_BYTES;
    }
    return records.failed || (has_parameters && !count) ? CG_UNKNOWN_COUNT : count;
}

void cg_parameters_count_in_cubin(struct cg_map *counts, struct cg_bytes bytes)
{
    struct cg_cubin cubin;
    if (!cg_cubin_open(&cubin, bytes))
        return;
    /* In a damaged file sections may overlap, which would make reading them quadratic. */
    for (size_t i = 0, read = 0; i < cubin.elf.section_count && read <= bytes.size; i++) {
        struct cg_section section = cg_elf_section(&cubin.elf, i);
        if (!cg_starts_with(section.name, KERNEL_SECTION))
            continue;
        read += section.bytes.size + strlen(section.name);
        /* Adding one turns an unknown count into NULL, which is also what the map gives for a missing name. */
        cg_map_put(counts, cg_name_hash(section.name + strlen(KERNEL_SECTION)),
                   (void *)(count_in_section(section.bytes) + 1));
    }
}

size_t cg_parameters_count(struct cg_module *module, const char *name)
{
    const struct cg_function *function = cg_module_function(module, name);
    if (function && function->has_parameter_count)
        return function->parameter_count;
    return (uintptr_t)cg_map_get(&module->parameter_counts, cg_name_hash(name)) - 1;
}

cg_parameters cg_parameters_read(CUfunction function, bool is_library_kernel, size_t count)
{
    const struct cg_driver *driver = cg_modules_driver;
    CUkernel kernel = (CUkernel)function;
    /* A driver before CUDA 13.2 lacks these, and then only its refusal shows where the list ends. */
    if (count == CG_UNKNOWN_COUNT && (is_library_kernel ? driver->cuKernelGetParamCount(kernel, &count)
                                                        : driver->cuFuncGetParamCount(function, &count)))
        count = PARAMETER_LIMIT;
    cg_parameters parameters = {0};
    for (size_t index = 0, offset, size; index < count; index++) {
        if (is_library_kernel ? driver->cuKernelGetParamInfo(kernel, index, &offset, &size)
                              : driver->cuFuncGetParamInfo(function, index, &offset, &size))
            break;
        if (!cg_vector_push(&parameters, (struct cg_parameter){(uint32_t)offset, (uint32_t)size})) {
            cg_vector_free(&parameters);
            break;
        }
    }
    return parameters;
}
