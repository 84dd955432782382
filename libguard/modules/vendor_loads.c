#include "libguard/modules/vendor_loads.h"

#include "libguard/image/vendor_code.h"
#include "libguard/modules/loaded_file.h"
#include "libguard/modules/modules.h"
#include "libguard/modules/rewriting.h"
#include "libguard/stack/objects.h"
#include "libguard/support/mapped_file.h"
#include "libguard/support/paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <unwind.h>

/* These libraries load or compile code only on behalf of their callers. */
#define RUNTIME_LIBRARIES "lib@(@(cuda|cudart|cupti|nvrtc|nvJitLink)[.-]|ToolsInjection)*"

/* What was found in each file so far, by its path and build, under the modules' lock. Entries never change. */
static struct cg_map examined;

static const struct cg_vendor_code *vendor_code_in(const struct cg_loaded_file *file)
{
    static const struct cg_vendor_code all = {.share = CG_VENDOR_ALL};
    if (cg_is_vendor_file_name(file->path))
        return &all;
    uint64_t key = (file->fingerprint ^ cg_name_hash(file->path)) | 1;
    cg_modules_lock();
    struct cg_vendor_code *code = cg_map_get(&examined, key);
    cg_modules_unlock();
    if (code || !(code = calloc(1, sizeof *code)))
        return code ? code : &all;

    /* Symbol tables aren't loaded into memory, so they must be read from the file. */
    struct cg_bytes bytes = cg_map_file(file->is_program ? cg_program_file() : file->path);
    struct cg_elf elf;
    if (cg_elf_open(&elf, bytes))
        cg_vendor_code_find(code, &elf);
    cg_unmap_file(bytes);

    cg_modules_lock();
    const struct cg_vendor_code *kept = cg_map_get(&examined, key);
    if (!kept && cg_map_put(&examined, key, code))
        kept = code;
    cg_modules_unlock();
    if (kept != code) {
        cg_map_free(&code->own_fatbins);
        free(code);
    }
    return kept ? kept : &all;
}

bool cg_has_vendor_code_at(const void *address)
{
    struct cg_loaded_file file = cg_loaded_file_at(address);
    return file.path && vendor_code_in(&file)->share != CG_VENDOR_NONE;
}

struct caller_search {
    uintptr_t own_bias; /* of cudaguard itself, whose frames come first */
    bool is_vendor;
};

/* The innermost frame that clearly belongs to the user or to a library ends the search. */
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *user)
{
    struct caller_search *search = user;
    uintptr_t address = _Unwind_GetIP(frame) - 1;
    struct cg_loaded_file file = cg_loaded_file_at((const void *)address);
    if (!file.path)
        return _URC_END_OF_STACK;
    if (file.bias == search->own_bias || fnmatch(RUNTIME_LIBRARIES, cg_path_last_part(file.path), FNM_EXTMATCH) == 0)
        return _URC_NO_REASON;
    /* A linker puts the program's objects first, and then the libraries. What follows a library's last public function
     * may be more of that library, the static CUDA runtime or a library of the user's, so its caller decides. */
    const struct cg_vendor_code *code = vendor_code_in(&file);
    if (code->share == CG_VENDOR_PART && address - file.bias >= code->last_function)
        return _URC_NO_REASON;
    search->is_vendor =
        code->share == CG_VENDOR_ALL || (code->share == CG_VENDOR_PART && address - file.bias >= code->first_function);
    return _URC_END_OF_STACK;
}

bool cg_is_vendor_call(void)
{
    int errno_before = errno;
    struct caller_search search = {.own_bias = cg_loaded_file_at(&examined).bias};
    _Unwind_Backtrace(visit_frame, &search);
    errno = errno_before;
    return search.is_vendor;
}

/* Where an image lies says more than who loads it: under CUDA_MODULE_LOADING=EAGER, the user's modules may be loaded
 * beneath a library's call, and a library's beneath the user's. */
bool cg_is_vendor_load(const struct cg_image *image)
{
    struct cg_loaded_file file = cg_loaded_file_at(image->code.data);
    if (!file.path)
        return cg_is_vendor_call();
    const struct cg_vendor_code *code = vendor_code_in(&file);
    /* Among a file's plain data, no symbol tells cuFFT's code from PTX that the user has embedded. */
    bool is_plain_data = (uintptr_t)image->code.data - file.bias - code->fatbins_start >= code->fatbins_size;
    if (code->share == CG_VENDOR_PART && is_plain_data)
        return cg_is_vendor_call();
    return cg_vendor_code_has(code, image, file.bias);
}
