#include "shim/launcher/frameworks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The folder's sitecustomize adapts each framework as it is imported, then runs the user's own. */
static void add_python_folder(const char *library_folder)
{
    const char *others = getenv("PYTHONPATH");
    struct cg_text path = {0};
    cg_text_printf(&path, "%s/cudaguard-python", library_folder);
    /* A name with a colon can't be on the path. The summary names any pool that stays hidden as a result. */
    if (!path.failed && !strchr(path.data, ':') && access(path.data, X_OK) == 0) {
        if (others && others[0])
            cg_text_printf(&path, ":%s", others);
        if (!path.failed)
            setenv("PYTHONPATH", path.data, 1);
    }
    cg_text_free(&path);
}

void cg_frameworks_arrange(const struct cg_options *options, const char *library_folder)
{
    if (options->framework_pools) {
        setenv("XLA_PYTHON_CLIENT_ALLOCATOR", "platform", 0);
        setenv("NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT", "0", 0);
    }
    if (options->framework_pools || options->access_checks)
        add_python_folder(library_folder);
}
