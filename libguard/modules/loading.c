#include "libguard/modules/loading.h"

#include "libguard/image/image_limits.h"
#include "libguard/modules/cubin_sources.h"
#include "libguard/modules/environment.h"
#include "libguard/modules/handles.h"
#include "libguard/modules/loaded_file.h"
#include "libguard/modules/module.h"
#include "libguard/modules/proxies.h"
#include "libguard/modules/replacement.h"
#include "libguard/modules/vendor_loads.h"
#include "libguard/report/report.h"
#include "libguard/support/mapped_file.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#define LIBRARY_OPTION_LIMIT 8
#define NOTICE_LIMIT 10 /* at the default verbosity; the summary has every kernel that ran */
#define LOG_LINE_LIMIT 20

/* A NULL `image` loads the program's own file. BINARY_IS_PRESERVED is left out, because we free our image. */
static CUresult call_driver(const struct cg_load *load, const void *image, struct cg_jit_list *jit, void **handle)
{
    const struct cg_driver *driver = cg_modules_driver;
    CUjit_option *jit_names = jit->count ? jit->names : NULL;
    void **jit_values = jit->count ? jit->values : NULL;
    if (load->module)
        return driver->cuModuleLoadDataEx((CUmodule *)handle, image, jit->count, jit_names, jit_values);

    const struct cg_library_options *given = &load->library_options;
    CUlibraryOption names[LIBRARY_OPTION_LIMIT];
    void *values[LIBRARY_OPTION_LIMIT];
    unsigned count = 0;
    for (unsigned i = 0; i < given->count; i++) {
        names[count] = given->names[i];
        values[count] = given->values ? given->values[i] : NULL;
        count += given->names[i] != CU_LIBRARY_BINARY_IS_PRESERVED;
    }
    if (!image)
        return driver->cuLibraryLoadFromFile((CUlibrary *)handle, load->path, jit_names, jit_values, jit->count,
                                             count ? names : NULL, count ? values : NULL, count);
    return driver->cuLibraryLoadData((CUlibrary *)handle, image, jit_names, jit_values, jit->count,
                                     count ? names : NULL, count ? values : NULL, count);
}

static void unload(const struct cg_load *load, void *handle)
{
    if (load->module)
        cg_modules_driver->cuModuleUnload(handle);
    else
        cg_modules_driver->cuLibraryUnload(handle);
}

/* The program asked for the JIT's log or block size. Only loading its own PTX gives the answers that it gets bare. */
static CUresult collect_compiler_output(const struct cg_load *load, struct cg_jit_list *jit)
{
    void *handle;
    CUresult result = call_driver(load, load->image, jit, &handle);
    if (result == CUDA_SUCCESS)
        unload(load, handle);
    return result;
}

static enum cg_skip_reason swap_in(struct cg_load *load, struct cg_replacement *replacement, struct cg_jit_list *jit)
{
    bool wants_output = replacement->driver_would_compile && (cg_jit_list_has(jit, CU_JIT_INFO_LOG_BUFFER) ||
                                                              cg_jit_list_has(jit, CU_JIT_THREADS_PER_BLOCK));
    struct cg_jit_list none = {0};
    void *handle;
    CUresult result = wants_output ? collect_compiler_output(load, jit) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        result = call_driver(load, replacement->image.data, wants_output ? &none : jit, &handle);
    if (result != CUDA_SUCCESS) {
        cg_text_printf(&load->log, "loading failed with driver error %d\n", result);
        return CG_SKIP_NOT_LOADED;
    }

    load->loaded->stack_growth = replacement->stack_growth;
    load->loaded->units = replacement->units;
    replacement->units = (cg_units){0};
    if (!cg_handles_add_module(load->loaded, handle)) {
        unload(load, handle);
        cg_units_free(&load->loaded->units);
        return CG_SKIP_NO_MEMORY;
    }
    for (unsigned i = 0; i < jit->count; i++)
        if (load->jit.values[i] != jit->values[i]) /* inputs may be in read-only memory */
            load->jit.values[i] = jit->values[i];
    if (load->module)
        *load->module = handle;
    else
        *load->library = handle;
    return CG_SKIP_NONE;
}

/* A load with odd arguments goes to the driver unchanged, so that the program gets the driver's own error. */
static bool has_usual_arguments(const struct cg_load *load)
{
    const struct cg_library_options *options = &load->library_options;
    if (options->count > LIBRARY_OPTION_LIMIT || (options->count > 0 && !options->names))
        return false;
    for (unsigned i = 0; i < options->count; i++)
        if (load->path && options->names[i] == CU_LIBRARY_BINARY_IS_PRESERVED)
            return false;
    return load->module || load->library;
}

static enum cg_skip_reason replace_image(struct cg_load *load, struct cg_image *image, uint64_t file_size)
{
    struct cg_jit_list jit;
    if (!has_usual_arguments(load) || !cg_jit_list_copy(&jit, &load->jit))
        return CG_SKIP_NOT_LOADED;
    struct cg_text sources = {0};
    enum cg_skip_reason reason = CG_SKIP_NO_MEMORY;
    if (!cg_sources_find(image->code, &sources) || cg_image_add_units(image, cg_bytes_of_text(&sources))) {
        struct cg_load_request request = {image,
                                          &jit,
                                          load->library,
                                          file_size,
                                          cg_text_string(&load->what),
                                          &load->loaded->cubin,
                                          &load->loaded->parameter_counts};
        struct cg_replacement replacement;
        reason = cg_replacement_make(&replacement, &request, &load->log);
        if (!reason)
            reason = swap_in(load, &replacement, &jit);
        cg_replacement_free(&replacement);
    }
    cg_text_free(&sources);
    return reason;
}

static enum cg_skip_reason replace(struct cg_load *load, uint64_t file_size)
{
    struct cg_bytes file = load->path ? cg_map_file(load->path) : (struct cg_bytes){0};
    struct cg_image image = {.code = file};
    enum cg_skip_reason reason = load->path ? CG_SKIP_NONE : cg_image_from_memory(&image, load->image);
    /* So far, only the image's size has been read. Nothing more may be, if it is the vendor's. */
    if (cg_is_vendor_load(&image))
        reason = CG_SKIP_VENDOR_LIBRARY;
    if (!reason)
        reason = image.code.size > CG_IMAGE_LIMIT ? CG_SKIP_TOO_LARGE : replace_image(load, &image, file_size);
    cg_image_free(&image);
    cg_unmap_file(file);
    return reason;
}

static void print_log(const struct cg_load *load)
{
    const char *line = cg_text_string(&load->log);
    for (unsigned i = 0; i < LOG_LINE_LIMIT && *(line += strspn(line, "\n")); i++) {
        size_t length = strcspn(line, "\n");
        cg_notice(2, "  %.*s", (int)length, line);
        line += length;
    }
}

static void finish(struct cg_load *load)
{
    cg_text_free(&load->what);
    cg_text_free(&load->log);
}

bool cg_load_rewritten(struct cg_load *load)
{
    int errno_before = errno;
    struct cg_loaded_file file =
        load->path ? (struct cg_loaded_file){.path = load->path} : cg_loaded_file_at(load->image);
    cg_text_printf(&load->what, "a module %s%s", file.path ? "of " : "in memory", file.path ? file.path : "");
    load->loaded = cg_module_new(file.path, load->library);

    enum cg_skip_reason reason = load->loaded ? CG_SKIP_TURNED_OFF : CG_SKIP_NO_MEMORY;
    if (load->loaded && cg_modules_options->access_checks) {
        /* Our helper threads use this thread's stack, which a cancellation would free. */
        int cancel_state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        /* Some thread may be capturing a stream, which a call of ours that the driver thinks unsafe would spoil. */
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        bool relaxed = cg_modules_driver->cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;
        reason = replace(load, file.size);
        if (relaxed)
            cg_modules_driver->cuThreadExchangeStreamCaptureMode(&mode);
        pthread_setcancelstate(cancel_state, NULL);
    }
    if (!reason) {
        print_log(load);
        finish(load);
    } else if (load->loaded) {
        load->loaded->skip_reason = reason;
    }
    errno = errno_before;
    return !reason;
}

static bool is_unexpected(enum cg_skip_reason reason)
{
    return reason == CG_SKIP_TOO_LARGE || reason == CG_SKIP_NOT_UNDERSTOOD || reason == CG_SKIP_NOT_ASSEMBLED ||
           reason == CG_SKIP_ASSEMBLER_LIMIT || reason == CG_SKIP_NO_ASSEMBLER || reason == CG_SKIP_NOT_LOADED;
}

static void explain(const struct cg_load *load, enum cg_skip_reason reason)
{
    static _Atomic unsigned notices;
    unsigned verbosity = is_unexpected(reason) && ++notices <= NOTICE_LIMIT ? 1 : 2;
    cg_notice(verbosity, "%s runs without access checks (%s). %s", cg_text_string(&load->what), cg_skip_name(reason),
              cg_skip_advice(reason));
    print_log(load);
}

CUresult cg_load_original(struct cg_load *load, CUresult result)
{
    bool kept = false;
    if (load->loaded && result == CUDA_SUCCESS && (load->module || load->library)) {
        if (load->loaded->skip_reason == CG_SKIP_NO_PROXY)
            cg_proxies_expect();
        else
            explain(load, load->loaded->skip_reason);
        kept = cg_handles_add_module(load->loaded, load->module ? (void *)*load->module : (void *)*load->library);
    }
    if (load->loaded && !kept)
        cg_module_retire(load->loaded);
    finish(load);
    return result;
}
