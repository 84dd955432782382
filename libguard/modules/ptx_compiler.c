#include "libguard/modules/ptx_compiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#define DRIVER_STEM "libcuda.so"
#define COMPILER_STEM "libnvidia-ptxjitcompiler.so"
#define MAX_ARGUMENTS 40
#define MAX_THREADS 8
#define FIRST_VERSION_WITH_THREADS 1204
#define PTX_WORTH_THREADS (64 << 10)

typedef struct compiler *compiler_handle;

/* Each returns 0 for success. */
static struct {
    int (*version)(unsigned *major, unsigned *minor);
    int (*create)(compiler_handle *compiler, size_t length, const char *ptx);
    int (*destroy)(compiler_handle *compiler);
    int (*compile)(compiler_handle compiler, int count, const char *const *arguments);
    int (*cubin_size)(compiler_handle compiler, size_t *size);
    int (*cubin)(compiler_handle compiler, void *cubin);
    int (*log_size)(compiler_handle compiler, size_t *size);
    int (*log)(compiler_handle compiler, void *log);
    int (*report_size)(compiler_handle compiler, size_t *size);
    int (*report)(compiler_handle compiler, void *report);
} api;

static bool present;
static char driver_path[PATH_MAX];

static void find_driver(void)
{
    void *driver = dlopen(DRIVER_STEM ".1", RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *object;
    if (!driver)
        return;
    if (dlinfo(driver, RTLD_DI_LINKMAP, &object) != 0 || !realpath(object->l_name, driver_path))
        driver_path[0] = '\0';
    dlclose(driver);
}

/* The file with the driver's own version: another that the loader might find could belong to another driver. */
static void *open_beside_driver(void)
{
    const char *name = strrchr(driver_path, '/');
    if (!name || strncmp(++name, DRIVER_STEM, strlen(DRIVER_STEM)) != 0)
        return NULL;
    struct cg_text path = {0};
    cg_text_printf(&path, "%.*s" COMPILER_STEM "%s", (int)(name - driver_path), driver_path,
                   name + strlen(DRIVER_STEM));
    void *library = path.failed ? NULL : dlopen(path.data, RTLD_LAZY | RTLD_LOCAL);
    cg_text_free(&path);
    return library;
}

void cg_ptx_compiler_open(void)
{
    find_driver();
    void *library = open_beside_driver();
    present = library && (api.version = dlsym(library, "nvPTXCompilerGetVersion")) &&
              (api.create = dlsym(library, "nvPTXCompilerCreate")) &&
              (api.destroy = dlsym(library, "nvPTXCompilerDestroy")) &&
              (api.compile = dlsym(library, "nvPTXCompilerCompile")) &&
              (api.cubin_size = dlsym(library, "nvPTXCompilerGetCompiledProgramSize")) &&
              (api.cubin = dlsym(library, "nvPTXCompilerGetCompiledProgram")) &&
              (api.log_size = dlsym(library, "nvPTXCompilerGetErrorLogSize")) &&
              (api.log = dlsym(library, "nvPTXCompilerGetErrorLog")) &&
              (api.report_size = dlsym(library, "nvPTXCompilerGetInfoLogSize")) &&
              (api.report = dlsym(library, "nvPTXCompilerGetInfoLog"));
    if (!present)
        dlerror(); /* or the program would find our failure there */
}

bool cg_ptx_compiler_present(void)
{
    return present;
}

const char *cg_driver_path(void)
{
    return driver_path;
}

static unsigned useful_threads(const struct cg_input *input)
{
    unsigned major, minor;
    cpu_set_t processors;
    if (input->bytes.size < PTX_WORTH_THREADS || api.version(&major, &minor) != 0 ||
        major * 100 + minor < FIRST_VERSION_WITH_THREADS || sched_getaffinity(0, sizeof processors, &processors) != 0)
        return 1;
    return (unsigned)cg_min((uint64_t)CPU_COUNT(&processors), MAX_THREADS);
}

static int run_compiler(compiler_handle compiler, const struct cg_input *input, struct cg_target target)
{
    char line[sizeof input->options.text + 96];
    int used =
        snprintf(line, sizeof line, "%s--verbose --gpu-name=%s", input->options.text, cg_target_name(target).text);
    unsigned threads = useful_threads(input);
    if (threads > 1)
        snprintf(line + used, sizeof line - (size_t)used, " --split-compile=%u", threads);

    const char *arguments[MAX_ARGUMENTS];
    int count = 0;
    for (char *rest = line; rest && count < MAX_ARGUMENTS;)
        arguments[count++] = strsep(&rest, " ");
    return api.compile(compiler, count, arguments);
}

static bool fetch(compiler_handle compiler, int (*get_size)(compiler_handle, size_t *),
                  int (*get)(compiler_handle, void *), struct cg_text *out)
{
    size_t size = 0;
    char *block = get_size(compiler, &size) == 0 && size > 0 ? malloc(size + 1) : NULL;
    bool fetched = block && get(compiler, block) == 0;
    if (fetched)
        cg_text_append(out, block, size);
    free(block);
    return fetched && !out->failed;
}

bool cg_ptx_compile(const struct cg_input *input, struct cg_target target, struct cg_text *cubin, struct cg_text *log)
{
    char *text = strndup((const char *)input->bytes.data, input->bytes.size);
    compiler_handle compiler;
    bool done = false;
    if (text && api.create(&compiler, strlen(text), text) == 0) {
        done = run_compiler(compiler, input, target) == 0 && fetch(compiler, api.cubin_size, api.cubin, cubin);
        if (!done)
            fetch(compiler, api.log_size, api.log, log);
        else if (!cg_ptxas_option(&input->options, "compile-only") && !cg_ptxas_option(&input->options, "device-debug"))
            fetch(compiler, api.report_size, api.report, log);
        api.destroy(&compiler);
    }
    free(text);
    return done;
}
