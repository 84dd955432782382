#include "libguard/modules/ptxas_process.h"

#include "libguard/instrument/skip_reason.h"
#include "libguard/support/bytes.h"
#include "libguard/support/file.h"
#include "libguard/support/thread.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MAX_ARGUMENTS 48
#define FIRST_VERSION_WITH_THREADS 1204
#define PTX_WORTH_THREADS (64 << 10)
#define COMPILER_OUT_OF_MEMORY 5
#define CHECKS_PER_SECOND 20
#define NANOSECONDS 1000000000L
/* The limit is on processor time, which a busy machine doesn't use up. This one ends a ptxas that only sleeps. */
#define WALL_TIME_FACTOR 10

typedef int get_size_function(void *compiler, size_t *size);
typedef int get_function(void *compiler, void *contents);

/* NVIDIA's PTX Compiler API. Each function returns 0 for success. */
static struct {
    int (*version)(unsigned *major, unsigned *minor);
    int (*create)(void **compiler, size_t length, const char *ptx);
    int (*compile)(void *compiler, int count, const char *const *arguments);
    get_size_function *cubin_size, *errors_size, *report_size;
    get_function *cubin, *errors, *report;
} api;

struct compilation {
    const char *arguments[MAX_ARGUMENTS + 1], *ptx;
    int argument_count;
    enum cg_skip_reason reason;
    struct cg_bytes cubin, log;
};

/* The process ends at once if nobody is listening any more. */
static void send_bytes(const void *bytes, size_t size)
{
    for (ssize_t sent; size > 0; bytes = (const char *)bytes + sent, size -= (size_t)sent)
        if ((sent = write(STDIN_FILENO, bytes, size)) <= 0)
            _exit(EXIT_FAILURE);
}

static _Noreturn void reply(enum cg_skip_reason reason, struct cg_bytes cubin, struct cg_bytes log)
{
    log = cg_bytes_before_nul(log);
    send_bytes(&(uint8_t){(uint8_t)reason}, 1);
    send_bytes(&(uint64_t){cubin.size}, sizeof(uint64_t));
    send_bytes(cubin.data, cubin.size);
    send_bytes(log.data, log.size);
    send_bytes("", 1);
    _exit(EXIT_SUCCESS);
}

static _Noreturn void fail(enum cg_skip_reason reason, const char *format, ...) CG_PRINTF(2);
static _Noreturn void fail(enum cg_skip_reason reason, const char *format, ...)
{
    struct cg_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    cg_text_vprintf(&message, format, arguments);
    va_end(arguments);
    reply(reason, (struct cg_bytes){0}, cg_bytes_of_text(&message));
}

static void open_compiler(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY);
    if (!library || !(api.version = dlsym(library, "nvPTXCompilerGetVersion")) ||
        !(api.create = dlsym(library, "nvPTXCompilerCreate")) ||
        !(api.compile = dlsym(library, "nvPTXCompilerCompile")) ||
        !(api.cubin_size = dlsym(library, "nvPTXCompilerGetCompiledProgramSize")) ||
        !(api.cubin = dlsym(library, "nvPTXCompilerGetCompiledProgram")) ||
        !(api.errors_size = dlsym(library, "nvPTXCompilerGetErrorLogSize")) ||
        !(api.errors = dlsym(library, "nvPTXCompilerGetErrorLog")) ||
        !(api.report_size = dlsym(library, "nvPTXCompilerGetInfoLogSize")) ||
        !(api.report = dlsym(library, "nvPTXCompilerGetInfoLog")))
        fail(CG_SKIP_NO_ASSEMBLER, "%s\n", dlerror());
}

static void use_threads(struct compilation *compilation, unsigned threads)
{
    static char option[32];
    unsigned major, minor;
    if (threads < 2 || strlen(compilation->ptx) < PTX_WORTH_THREADS || api.version(&major, &minor) != 0 ||
        major * 100 + minor < FIRST_VERSION_WITH_THREADS)
        return;
    snprintf(option, sizeof option, "--split-compile=%u", threads);
    compilation->arguments[compilation->argument_count++] = option;
}

static struct cg_bytes fetch(void *compiler, get_size_function *get_size, get_function *get)
{
    size_t size = 0;
    uint8_t *contents = get_size(compiler, &size) == 0 && size > 0 ? malloc(size + 1) : NULL;
    if (contents && get(compiler, contents) == 0)
        return (struct cg_bytes){contents, size};
    free(contents);
    return (struct cg_bytes){0};
}

static void *compile(void *argument)
{
    struct compilation *compilation = argument;
    void *compiler;
    compilation->reason = CG_SKIP_NO_MEMORY;
    if (api.create(&compiler, strlen(compilation->ptx), compilation->ptx) != 0)
        return NULL;
    int result = api.compile(compiler, compilation->argument_count, compilation->arguments);
    if (result == 0 && (compilation->cubin = fetch(compiler, api.cubin_size, api.cubin)).data) {
        compilation->reason = CG_SKIP_NONE;
        compilation->log = fetch(compiler, api.report_size, api.report);
    } else if (result != 0 && result != COMPILER_OUT_OF_MEMORY) {
        compilation->reason = CG_SKIP_NOT_ASSEMBLED;
        compilation->log = fetch(compiler, api.errors_size, api.errors);
    }
    return NULL;
}

/* getrusage would count the program's memory, which this process shared before execve. */
static uint64_t resident_bytes(void)
{
    struct cg_text sizes = {0};
    cg_read_file("/proc/self/statm", BUFSIZ, &sizes);
    const char *second = strchr(cg_text_string(&sizes), ' ');
    uint64_t pages = second ? strtoull(second, NULL, 10) : 0;
    cg_text_free(&sizes);
    return pages * (uint64_t)getpagesize();
}

/* Wall time is counted in checks, so that it doesn't pass while the process is stopped. */
static void wait_within_limits(pthread_t compiler, struct cg_ptxas_limits limits)
{
    for (uint64_t checks = 0;; checks++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        long nanoseconds = now.tv_nsec + NANOSECONDS / CHECKS_PER_SECOND;
        struct timespec deadline = {now.tv_sec + nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
        if (pthread_timedjoin_np(compiler, NULL, &deadline) == 0)
            return;
        send_bytes(&(uint8_t){CG_PTXAS_HEARTBEAT}, 1);
        uint64_t seconds = cg_max((uint64_t)clock() / CLOCKS_PER_SEC, checks / CHECKS_PER_SECOND / WALL_TIME_FACTOR);
        if (limits.processor_seconds && seconds >= limits.processor_seconds)
            fail(CG_SKIP_ASSEMBLER_LIMIT, "the assembler passed its limit of %" PRIu64 " s\n", seconds);
        if (limits.resident_bytes && resident_bytes() > limits.resident_bytes)
            fail(CG_SKIP_ASSEMBLER_LIMIT, "the assembler passed its limit of %" PRIu64 " MiB\n",
                 limits.resident_bytes >> 20);
    }
}

/* If memory runs out, the kernel is to kill this process and not the program. A crash is to leave no core file. */
static void become_expendable(void)
{
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)!write(score, "1000", strlen("1000"));
    close(score);
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NAME, "cudaguard-ptxas");
}

static _Noreturn void serve_request(void)
{
    struct cg_text request = {0};
    static char chunk[64 << 10];
    for (ssize_t size; (size = read(STDIN_FILENO, chunk, sizeof chunk)) > 0;)
        cg_text_append(&request, chunk, (size_t)size);

    struct cg_reader in = {.bytes = cg_bytes_of_text(&request), .failed = request.failed};
    struct cg_bytes limit_bytes = cg_read_bytes(&in, sizeof(struct cg_ptxas_limits));
    const char *library = cg_read_string(&in);
    struct compilation compilation = {0};
    for (const char *word; *(word = cg_read_string(&in)) && compilation.argument_count < MAX_ARGUMENTS;)
        compilation.arguments[compilation.argument_count++] = word;
    compilation.ptx = cg_read_string(&in);
    if (in.failed)
        fail(CG_SKIP_NO_MEMORY, "the assembler could not read its input\n");
    struct cg_ptxas_limits limits;
    memcpy(&limits, limit_bytes.data, sizeof limits);

    open_compiler(library);
    use_threads(&compilation, (unsigned)limits.threads);
    send_bytes(&(uint8_t){CG_PTXAS_HEARTBEAT}, 1);
    pthread_t compiler;
    if (!cg_thread_start(&compiler, compile, &compilation))
        fail(CG_SKIP_NO_ASSEMBLER, "the assembler could not start a thread\n");
    wait_within_limits(compiler, limits);
    reply(compilation.reason, compilation.cubin, compilation.log);
}

#ifdef __x86_64__
#define ENTRY_POINT                                                                                  \
    __attribute__((force_align_arg_pointer)) /* the loader jumps there, and pushes no return address \
                                              */
#else
#define ENTRY_POINT
#endif

ENTRY_POINT __attribute__((no_sanitize("thread"))) _Noreturn void cg_ptxas_process_main(void)
{
#ifdef __SANITIZE_THREAD__
    extern void __tsan_init(void); /* which a constructor would have called */
    __tsan_init();
#endif
    become_expendable();
    serve_request();
}
