#include "tests/unit/modules/tool_driver.h"

#include "libguard/modules/ptxas.h"
#include "libguard/support/file.h"
#include "tests/unit/suite.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_INPUTS 4
#define MAX_ARGUMENTS 16
#define FILE_LIMIT (64 << 20)

struct tool_driver_state tool_driver_state;

static struct {
    char target[32], objects[MAX_INPUTS][16];
    size_t count, log_size;
    char *log;
    struct cg_text output;
} current;

bool run_tool(const char *const *arguments)
{
    struct cg_text path = {0};
    cg_text_printf(&path, TOOLS "/%s", arguments[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "tool.log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child;
    int status;
    ck_assert_int_eq(posix_spawn(&child, path.data, &actions, NULL, (char *const *)arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    cg_text_free(&path);
    return waitpid(child, &status, 0) == child && status == 0;
}

static void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "we");
    ck_assert(file && fwrite(data, size, 1, file) == 1 && fclose(file) == 0);
}

/* These three take the place of libguard/modules/ptxas.c. */
void cg_ptxas_init(const struct cg_options *options)
{
    (void)options;
}

const char *cg_ptxas_path(void)
{
    return TOOLS;
}

enum cg_skip_reason cg_ptxas_run(const struct cg_input *input, struct cg_target target, unsigned threads,
                                 const char *only_kernels, struct cg_text *cubin, struct cg_text *log)
{
    (void)threads;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* all runs use the same files */
    pthread_mutex_lock(&lock);
    tool_driver_state.assemblies++;
    if (tool_driver_state.during_assembly)
        tool_driver_state.during_assembly();
    write_file("unit.ptx", input->bytes.data, input->bytes.size);
    struct cg_text line = {0};
    cg_text_printf(&line, "ptxas -v unit.ptx -o unit.cubin %s%s%s -arch=%s", input->options.text,
                   only_kernels ? "-e=" : "", only_kernels ? only_kernels : "", cg_target_name(target).text);
    const char *arguments[MAX_ARGUMENTS] = {0};
    char *rest;
    for (size_t i = 0; (arguments[i] = strtok_r(i ? NULL : line.data, " ", &rest)); i++)
        ck_assert_uint_lt(i + 1, MAX_ARGUMENTS);
    bool assembled = run_tool(arguments);
    cg_text_free(&line);
    ck_assert(cg_read_file("tool.log", FILE_LIMIT, log) == 0);
    assembled = assembled && cg_read_file("unit.cubin", FILE_LIMIT, cubin) == 0;
    pthread_mutex_unlock(&lock);
    return assembled ? CG_SKIP_NONE : CG_SKIP_NOT_ASSEMBLED;
}

static CUresult run_for_link(const char *const *arguments)
{
    if (run_tool(arguments))
        return CUDA_SUCCESS;
    struct cg_text log = {0};
    cg_read_file("tool.log", FILE_LIMIT, &log);
    snprintf(current.log, current.log_size, "%s", cg_text_string(&log));
    cg_text_free(&log);
    return CUDA_ERROR_INVALID_PTX;
}

static uintptr_t value_of(CUjit_option name, unsigned count, const CUjit_option *names, void **values)
{
    for (unsigned i = 0; i < count; i++)
        if (names[i] == name)
            return (uintptr_t)values[i];
    return 0;
}

static CUresult link_create(unsigned count, CUjit_option *names, void **values, CUlinkState *state)
{
    if (!tool_driver_state.has_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    current.count = 0;
    current.log = (char *)value_of(CU_JIT_ERROR_LOG_BUFFER, count, names, values);
    current.log_size = value_of(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, count, names, values);
    snprintf(current.target, sizeof current.target, "-arch=sm_%u",
             (unsigned)value_of(CU_JIT_TARGET, count, names, values));
    *state = NULL;
    return CUDA_SUCCESS;
}

static CUresult link_add(CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name,
                         unsigned count, CUjit_option *names, void **values)
{
    (void)state, (void)name, (void)count, (void)names, (void)values;
    ck_assert_int_eq(type, CU_JIT_INPUT_CUBIN);
    ck_assert_uint_lt(current.count, MAX_INPUTS);
    char *object = current.objects[current.count];
    snprintf(object, sizeof current.objects[0], "unit%u.cubin", (unsigned)current.count++ % MAX_INPUTS);
    write_file(object, data, size);
    return CUDA_SUCCESS;
}

static CUresult link_complete(CUlinkState state, void **cubin, size_t *size)
{
    (void)state;
    const char *complaint = tool_driver_state.link_complaint;
    tool_driver_state.link_complaint = NULL;
    if (complaint) {
        snprintf(current.log, current.log_size, "%s", complaint);
        return CUDA_ERROR_UNKNOWN;
    }
    const char *arguments[5 + MAX_INPUTS] = {"nvlink", current.target, "-o", "linked.cubin"};
    for (size_t i = 0; i < current.count; i++)
        arguments[4 + i] = current.objects[i];
    CUresult result = run_for_link(arguments);
    cg_read_file("linked.cubin", FILE_LIMIT, &current.output);
    *cubin = current.output.data;
    *size = current.output.length;
    return result;
}

static CUresult link_destroy(CUlinkState state)
{
    (void)state;
    cg_text_free(&current.output);
    return CUDA_SUCCESS;
}

static CUresult device_count(int *count)
{
    for (*count = 0; *count < MAX_DEVICES && tool_driver_state.archs[*count];)
        ++*count;
    return CUDA_SUCCESS;
}

static CUresult device_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    int arch = (int)tool_driver_state.archs[device];
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? arch / 10 : arch % 10;
    return CUDA_SUCCESS;
}

static CUresult driver_version(int *version)
{
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

static CUresult loading_mode(CUmoduleLoadingMode *mode)
{
    *mode = tool_driver_state.eager ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

static CUresult primary_state(CUdevice device, unsigned *flags, int *active)
{
    *flags = 0;
    *active = device == 0;
    return CUDA_SUCCESS;
}

static CUresult retain(CUcontext *context, CUdevice device)
{
    (void)device;
    *context = NULL;
    tool_driver_state.retains++;
    return CUDA_SUCCESS;
}

static CUresult release(CUdevice device)
{
    (void)device;
    tool_driver_state.releases++;
    return CUDA_SUCCESS;
}

static CUresult push(CUcontext context)
{
    (void)context;
    tool_driver_state.has_context = true;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *context)
{
    *context = NULL;
    tool_driver_state.has_context = false;
    return CUDA_SUCCESS;
}

static CUresult current_context(CUcontext *context)
{
    *context = (CUcontext)&tool_driver_state;
    return CUDA_SUCCESS;
}

static CUresult get_limit(size_t *value, CUlimit limit)
{
    ck_assert_int_eq(limit, CU_LIMIT_STACK_SIZE);
    *value = tool_driver_state.stack_limit;
    return CUDA_SUCCESS;
}

static CUresult set_limit(CUlimit limit, size_t value)
{
    ck_assert_int_eq(limit, CU_LIMIT_STACK_SIZE);
    tool_driver_state.stack_limit = value;
    return CUDA_SUCCESS;
}

const struct cg_driver tool_driver = {
    .cuCtxGetCurrent = current_context,
    .cuCtxGetLimit = get_limit,
    .cuCtxSetLimit = set_limit,
    .cuLinkCreate = link_create,
    .cuLinkAddData = link_add,
    .cuLinkComplete = link_complete,
    .cuLinkDestroy = link_destroy,
    .cuDeviceGetCount = device_count,
    .cuDeviceGetAttribute = device_attribute,
    .cuDriverGetVersion = driver_version,
    .cuModuleGetLoadingMode = loading_mode,
    .cuDevicePrimaryCtxGetState = primary_state,
    .cuDevicePrimaryCtxRetain = retain,
    .cuDevicePrimaryCtxRelease = release,
    .cuCtxPushCurrent = push,
    .cuCtxPopCurrent = pop,
};
