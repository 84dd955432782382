/* Programs that might notice how their modules are prepared. Each loads the image in its argument, and overruns a
 * buffer with the kernel store_words. Further arguments name other kernels to launch, which take the same arguments. */
#include "tests/integration/programs/program.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS 100
#define SMALL_STACK (32 << 10)

static CUcontext context;
static CUmodule module;
static char *image;
static char **other_kernels;
static atomic_uint disturbances;
static atomic_bool is_loaded;

static void start(void)
{
    image = read_file(scenario_argument(0));
    context = use_device(0);
}

static void load(void)
{
    CUDA_OK(cuModuleLoadData(&module, image));
    is_loaded = true;
}

static void overrun(void)
{
    CUdeviceptr buffer = allocate(WORDS * sizeof(uint32_t));
    CUfunction kernel = NULL;
    for (char **name = other_kernels; *name; name++) {
        CUDA_OK(cuModuleGetFunction(&kernel, module, *name));
        store_word(kernel, NULL, buffer, 0, 7);
        REQUIRE(read_word(buffer) == 7);
    }
    CUDA_OK(cuModuleGetFunction(&kernel, module, "store_words"));
    store_word(kernel, NULL, buffer, WORDS, 7);
    CUDA_OK(cuCtxSynchronize());
    CUDA_OK(cuMemFree(buffer));
    free(image);
}

static void plainly(void)
{
    start();
    load();
    overrun();
}

static void note_fork(void)
{
    disturbances++;
}

static void note_signal(int number)
{
    (void)number;
    disturbances++;
}

static void *look_for_children(void *unused)
{
    while (!is_loaded)
        disturbances += waitpid(-1, NULL, WNOHANG) != -1 || errno != ECHILD;
    return unused;
}

static void watching_for_children(void)
{
    start();
    REQUIRE(signal(SIGCHLD, note_signal) != SIG_ERR && pthread_atfork(note_fork, note_fork, note_fork) == 0);
    pthread_t watcher;
    REQUIRE(pthread_create(&watcher, NULL, look_for_children, NULL) == 0);
    load();
    REQUIRE(pthread_join(watcher, NULL) == 0 && disturbances == 0);
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    overrun();
}

static void ignoring_children(void)
{
    REQUIRE(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    plainly();
}

static void surviving_interrupts(void)
{
    REQUIRE(signal(SIGINT, note_signal) != SIG_ERR);
    plainly();
    REQUIRE(disturbances == 1);
}

static void with_no_free_descriptor(void)
{
    start();
    struct rlimit before;
    int lowest_free = open("/dev/null", O_RDONLY | O_CLOEXEC);
    REQUIRE(close(lowest_free) == 0 && getrlimit(RLIMIT_NOFILE, &before) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free, before.rlim_max}) == 0);
    load();
    REQUIRE(setrlimit(RLIMIT_NOFILE, &before) == 0);
    overrun();
}

static void in_another_folder(void)
{
    image = read_file(scenario_argument(0));
    REQUIRE(chdir("/") == 0);
    use_device(0);
    load();
    overrun();
}

static void in_a_sandbox(void)
{
    struct sock_filter refuse_execve[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){CG_COUNT(refuse_execve), refuse_execve}) ==
            0);
    plainly();
}

static void load_on_signal(int number)
{
    (void)number;
    load();
}

/* The constructor of plugin.so raises SIGUSR1, so the load happens while this thread holds the loader's lock. */
static void in_a_constructor(void)
{
    start();
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = load_on_signal}, NULL) == 0);
    REQUIRE(dlopen("./plugin.so", RTLD_NOW) && is_loaded);
    overrun();
}

static void *load_in_thread(void *unused)
{
    CUDA_OK(cuCtxSetCurrent(context));
    load();
    return unused;
}

static void on_a_small_stack(void)
{
    start();
    pthread_attr_t attributes;
    pthread_t thread;
    size_t size = cg_max(SMALL_STACK, (uint64_t)sysconf(_SC_THREAD_STACK_MIN));
    REQUIRE(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, size) == 0);
    REQUIRE(pthread_create(&thread, &attributes, load_in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    overrun();
}

static const struct scenario scenarios[] = {
    SCENARIO(plainly),
    SCENARIO(watching_for_children),
    SCENARIO(ignoring_children),
    SCENARIO(surviving_interrupts),
    SCENARIO(with_no_free_descriptor),
    SCENARIO(in_another_folder),
    SCENARIO(in_a_sandbox),
    SCENARIO(on_a_small_stack),
    SCENARIO(in_a_constructor),
};

int main(int argc, char **argv)
{
    other_kernels = argv + cg_min((uint64_t)argc, 3);
    return RUN_SCENARIO(scenarios, argc, argv);
}
