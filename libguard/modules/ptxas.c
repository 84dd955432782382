#include "libguard/modules/ptxas.h"

#include "libguard/modules/hidden_child.h"
#include "libguard/modules/ptxas_process.h"
#include "libguard/support/file.h"
#include "libguard/support/paths.h"

#include <errno.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define DRIVER_STEM "libcuda.so"
#define ASSEMBLER_STEM "libnvidia-ptxjitcompiler.so"
#define MAPS_LIMIT (256U << 20)
#define PTX_PER_TIMEOUT (256U << 10)
#define PTX_PER_MEMORY_LIMIT (1U << 20)
#define START_UP_SECONDS 10 /* for the child to load the assembler's library */

static const struct cg_options *options;
/* Absolute paths, since the program may change directory. NULL if not found. */
static char *loader_path, *library_path, *assembler_path;
/* The folders of the C library and libgcc that this process has. They needn't be the system's. */
static char *libc_folder, *libgcc_folder;

static void look_beside_driver(const char *driver, const char *version)
{
    struct cg_text path = {0};
    cg_text_printf(&path, "%.*s" ASSEMBLER_STEM "%s", (int)(cg_path_last_part(driver) - driver), driver, version);
    if (!assembler_path && !path.failed)
        assembler_path = realpath(path.data, NULL);
    cg_text_free(&path);
}

/* `line` is from /proc/self/maps. Only an assembler beside the driver is used, as another may be for another driver. */
static void note_mapping(char *line)
{
    const char *path = strchr(line, '/');
    if (!path)
        return;
    uintptr_t start = strtoul(line, &line, 16), size = strtoul(line + 1, NULL, 16) - start;
    if (_r_debug.r_ldbase - start < size)
        loader_path = strdup(path);
    if ((uintptr_t)cg_ptxas_process_main - start < size)
        library_path = strdup(path);
    const char *name = cg_path_last_part(path);
    if (!libc_folder && (cg_starts_with(name, "libc.so") || cg_starts_with(name, "libc-2.")))
        libc_folder = strndup(path, (size_t)(name - path));
    if (!libgcc_folder && cg_starts_with(name, "libgcc_s"))
        libgcc_folder = strndup(path, (size_t)(name - path));
    if (cg_starts_with(name, DRIVER_STEM)) {
        look_beside_driver(path, name + strlen(DRIVER_STEM));
        look_beside_driver(path, ".1");
    }
}

void cg_ptxas_init(const struct cg_options *given_options)
{
    options = given_options;
    struct cg_text maps = {0};
    if (cg_read_file("/proc/self/maps", MAPS_LIMIT, &maps) == 0)
        for (char *rest = maps.data; rest;)
            note_mapping(strsep(&rest, "\n"));
    cg_text_free(&maps);
}

const char *cg_ptxas_path(void)
{
    return assembler_path ? assembler_path : "";
}

/* Each limit is granted once, and again for each so many bytes of PTX. Memory grows only to half of the machine's. */
static struct cg_ptxas_limits limits_for(size_t ptx_size, unsigned threads)
{
    uint64_t seconds = options->assembler_timeout, memory = options->assembler_memory;
    uint64_t half_of_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() / 2;
    uint64_t scaled_memory = memory + cg_min(memory, half_of_memory) / PTX_PER_MEMORY_LIMIT * ptx_size;
    return (struct cg_ptxas_limits){seconds + seconds * ptx_size / PTX_PER_TIMEOUT,
                                    cg_max(memory, cg_min(scaled_memory, half_of_memory)), threads};
}

static void write_request(struct cg_text *out, const struct cg_input *input, struct cg_target target, unsigned threads,
                          const char *only_kernels)
{
    struct cg_ptxas_limits limits = limits_for(input->bytes.size, threads);
    cg_text_append(out, (const char *)&limits, sizeof limits);
    cg_write_string(out, assembler_path);
    size_t arguments_start = out->length;
    cg_text_printf(out, "%s--verbose --gpu-name=%s ", input->options.text, cg_target_name(target).text);
    if (only_kernels)
        cg_text_printf(out, "--entry=%s ", only_kernels);
    for (size_t i = arguments_start; i < out->length; i++)
        out->data[i] = out->data[i] == ' ' ? '\0' : out->data[i];
    cg_write_string(out, "");
    cg_write_bytes(out, input->bytes);
    cg_write_string(out, "");
}

static enum cg_skip_reason explain_missing_reply(const struct cg_child *child, struct cg_text *log)
{
    bool has_started = child->reply.size > 0;
    if (child->error)
        cg_text_printf(log, "running %s: %s\n", library_path, strerror(child->error));
    else if (WIFSIGNALED(child->status))
        cg_text_printf(log, "the assembler died of signal %d\n", WTERMSIG(child->status));
    else
        cg_text_printf(log, "%s exited with status %d\n", has_started ? "the assembler" : library_path,
                       WEXITSTATUS(child->status));

    if (has_started && child->error == ETIMEDOUT)
        return CG_SKIP_ASSEMBLER_LIMIT;
    if (!has_started || child->error)
        return child->error == ENOMEM ? CG_SKIP_NO_MEMORY : CG_SKIP_NO_ASSEMBLER;
    /* SIGKILL comes from outside, usually because the machine is short of memory, so the code isn't to blame. */
    return WIFSIGNALED(child->status) && WTERMSIG(child->status) == SIGKILL ? CG_SKIP_NO_MEMORY : CG_SKIP_NOT_ASSEMBLED;
}

static enum cg_skip_reason read_reply(const struct cg_child *child, struct cg_text *cubin, struct cg_text *log)
{
    struct cg_reader in = {.bytes = child->reply};
    uint64_t reason;
    while ((reason = cg_read_number(&in, 1)) == CG_PTXAS_HEARTBEAT)
        continue;
    struct cg_bytes code = cg_read_bytes(&in, cg_read_number(&in, sizeof(uint64_t)));
    const char *text = cg_read_string(&in);
    if (in.failed || reason >= CG_SKIP_REASON_COUNT)
        return explain_missing_reply(child, log);
    cg_write_bytes(cubin, code);
    cg_text_add(log, text);
    return cubin->failed || log->failed ? CG_SKIP_NO_MEMORY : reason;
}

enum cg_skip_reason cg_ptxas_run(const struct cg_input *input, struct cg_target target, unsigned threads,
                                 const char *only_kernels, struct cg_text *cubin, struct cg_text *log)
{
    if (!loader_path || !library_path || !assembler_path) {
        cg_text_add(log, loader_path && library_path ? "there is no " ASSEMBLER_STEM ".1 beside " DRIVER_STEM ".1\n"
                                                     : "/proc/self/maps could not be read\n");
        return CG_SKIP_NO_ASSEMBLER;
    }
    struct cg_text request = {0}, folders = {0};
    cg_text_printf(&folders, "%s:%s", libc_folder ? libc_folder : "/", libgcc_folder ? libgcc_folder : "/");
    write_request(&request, input, target, threads, only_kernels);
    struct cg_child child = {
        .arguments = (const char *[]){loader_path, "--library-path", folders.data, library_path, NULL},
        .request = cg_bytes_of_text(&request),
        .timeout_seconds = options->assembler_timeout ? options->assembler_timeout + START_UP_SECONDS : 0};
    enum cg_skip_reason reason = CG_SKIP_NO_MEMORY;
    if (!request.failed && !folders.failed) {
        cg_hidden_child_run(&child);
        reason = read_reply(&child, cubin, log);
        cg_child_free_reply(&child);
    }
    cg_text_free(&request);
    cg_text_free(&folders);
    return reason;
}
