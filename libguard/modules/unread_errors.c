#include "libguard/modules/unread_errors.h"

#include "libguard/image/error_readers.h"
#include "libguard/modules/loaded_file.h"
#include "libguard/modules/modules.h"
#include "libguard/modules/vendor_loads.h"
#include "libguard/stack/objects.h"
#include "libguard/support/map.h"
#include "libguard/support/mapped_file.h"
#include "libguard/support/paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unwind.h>

enum verdict { UNKNOWN, MAY_BE_READ, UNREAD };

/* By the address that called the driver, under the modules' lock. An autotuner is rejected thousands of times. */
static struct cg_map verdicts;

static _Unwind_Reason_Code find_caller(struct _Unwind_Context *frame, void *found)
{
    const void *address = (const void *)(_Unwind_GetIP(frame) - 1);
    struct cg_loaded_file file = cg_loaded_file_at(address);
    if (file.path && file.bias == cg_loaded_file_at(&verdicts).bias)
        return _URC_NO_REASON;
    *(const void **)found = address;
    return _URC_END_OF_STACK;
}

/* Ends the walk with 1 at a file that may read the error. The program itself must launch with <<< >>>: an interpreter
 * can look a reader up by name, or load one later. */
static int may_read(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    bool is_program = !object->dlpi_name[0];
    /* The kernel's own library has a name without a folder, and no file. */
    if (!is_program && !strchr(object->dlpi_name, '/'))
        return 0;
    struct cg_bytes bytes = cg_map_file(is_program ? cg_program_file() : object->dlpi_name);
    struct cg_elf file;
    bool is_readable = cg_elf_open(&file, bytes) && file.section_count;
    struct cg_runtime_symbols symbols = is_readable ? cg_runtime_symbols_of(&file) : (struct cg_runtime_symbols){0};
    cg_unmap_file(bytes);
    return !is_readable || symbols.imports_reader || (is_program && !symbols.imports_chevron_launch);
}

static bool is_unread(const void *caller, const struct cg_loaded_file *loaded)
{
    if (!loaded->is_program && fnmatch("libcudart[.-]*", cg_path_last_part(loaded->path), 0) == 0)
        return !dl_iterate_phdr(may_read, NULL);
    if (cg_has_vendor_code_at(caller))
        return false;
    struct cg_bytes bytes = cg_map_file(loaded->is_program ? cg_program_file() : loaded->path);
    struct cg_elf file;
    bool answer = cg_elf_open(&file, bytes) && cg_is_in_unread_runtime(&file, (uintptr_t)caller - loaded->bias);
    cg_unmap_file(bytes);
    return answer;
}

bool cg_launch_error_is_unread(void)
{
    const void *caller = NULL;
    _Unwind_Backtrace(find_caller, (void *)&caller);
    struct cg_loaded_file loaded = cg_loaded_file_at(caller);
    if (!loaded.path)
        return false;
    uint64_t key = cg_mix((uintptr_t)caller ^ loaded.fingerprint) | 1;
    cg_modules_lock();
    enum verdict verdict = (enum verdict)(uintptr_t)cg_map_get(&verdicts, key);
    cg_modules_unlock();
    if (verdict == UNKNOWN) {
        int errno_before = errno;
        verdict = is_unread(caller, &loaded) ? UNREAD : MAY_BE_READ;
        cg_modules_lock();
        cg_map_put(&verdicts, key, (void *)(uintptr_t)verdict);
        cg_modules_unlock();
        errno = errno_before;
    }
    return verdict == UNREAD;
}
