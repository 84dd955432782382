#include "shim/launcher/environment.h"

#include "shim/launcher/commands.h"
#include "shim/launcher/places.h"
#include "shim/sanitizers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static bool set_and_free(const char *name, struct cg_text *value)
{
    bool set = !value->failed && setenv(name, cg_text_string(value), 1) == 0;
    cg_text_free(value);
    return set;
}

static bool names_our_library(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    const char *name = slash ? slash + 1 : path;
    return (size_t)(path + length - name) == strlen(CG_LIBRARY_NAME) &&
           strncmp(name, CG_LIBRARY_NAME, strlen(CG_LIBRARY_NAME)) == 0;
}

/* Our library goes first, so that its dlsym is called. Another copy of it is dropped, or it would guard all twice. */
static bool arrange_preload(const char *folder)
{
    struct cg_text preload = {0};
    cg_text_printf(&preload, "%s/" CG_LIBRARY_NAME, folder);
    for (const char *at = variable("LD_PRELOAD"); *(at += strspn(at, " :"));) {
        size_t length = strcspn(at, " :");
        if (!names_our_library(at, length))
            cg_text_printf(&preload, ":%.*s", (int)length, at);
        at += length;
    }
    return set_and_free("LD_PRELOAD", &preload);
}

/* AddressSanitizer needs these settings to run beside us and CUDA. The user's own come last, and so they win. */
static bool arrange_address_sanitizer(void)
{
    const char *given = variable("ASAN_OPTIONS");
    if (strncmp(given, CG_ASAN_SETTINGS, strlen(CG_ASAN_SETTINGS)) == 0)
        return true;
    struct cg_text settings = {0};
    cg_text_printf(&settings, CG_ASAN_SETTINGS "%s%s", *given ? ":" : "", given);
    return set_and_free("ASAN_OPTIONS", &settings);
}

/* A cubin with line information carries its PTX, whatever architectures a build asks for. Setting the variable to
 * nothing declines the flag, which conflicts with -G in a build whose warnings are errors. */
static bool arrange_nvcc(const struct cg_options *options)
{
    const char *given = getenv("NVCC_APPEND_FLAGS");
    if (!options->access_checks || (given && (!*given || strstr(given, "-lineinfo"))))
        return true;
    struct cg_text flags = {0};
    cg_text_printf(&flags, "%s%s-lineinfo", given ? given : "", given ? " " : "");
    return set_and_free("NVCC_APPEND_FLAGS", &flags);
}

/* The folder's sitecustomize adapts each framework and pytest as they are imported, then runs the user's own. */
static void add_python_folder(const char *library_folder)
{
    const char *others = variable("PYTHONPATH");
    struct cg_text path = {0};
    cg_text_printf(&path, "%s/cudaguard-python", library_folder);
    /* PYTHONPATH can't hold a name with a colon. The summary names any pool that stays hidden as a result. */
    if (!path.failed && !strchr(path.data, ':') && access(path.data, X_OK) == 0) {
        if (*others)
            cg_text_printf(&path, ":%s", others);
        if (!path.failed)
            setenv("PYTHONPATH", path.data, 1);
    }
    cg_text_free(&path);
}

/* Lets the library see each array, and the PTX, of Python frameworks. Nothing that the user set is overridden. */
static void arrange_frameworks(const struct cg_options *options, const char *library_folder)
{
    if (options->framework_pools) {
        setenv("XLA_PYTHON_CLIENT_ALLOCATOR", "platform", 0);
        setenv("NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT", "0", 0);
    }
    add_python_folder(library_folder);
}

bool cg_environment_arrange(const char *settings, const struct cg_options *options)
{
    char *real_folder = cg_library_folder();
    char *folder = real_folder ? cg_listable_name(real_folder) : NULL;
    free(real_folder);
    if (!folder)
        return false;
    bool arranged = arrange_preload(folder) && arrange_address_sanitizer() && arrange_nvcc(options) &&
                    (!*settings || setenv(CG_OPTIONS_VARIABLE, settings, 1) == 0);
    if (arranged)
        arrange_frameworks(options, folder);
    else
        cg_say("out of memory");
    free(folder);
    return arranged;
}
