/*
 * Linux keeps a child out of wait() and sends no SIGCHLD if it is cloned with no exit signal, but execve undoes that.
 * So there are two processes:
 *
 *     our thread -- clone --> the keeper -- clone, execve --> the command
 *
 * The keeper never calls execve. It shares the program's memory, as a child of vfork does, and has a table of
 * descriptors of its own. It may be killed at any time, so it must hold no lock, and makes only raw system calls.
 */
#include "libguard/modules/hidden_child.h"

#include "libguard/modules/own_thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Sanitizers know nothing of these processes and their stacks. */
#define IN_CLONE __attribute__((no_sanitize("address", "thread", "undefined")))
#define STACK_SIZE (64 << 10)
#define FIRST_REPLY_CAPACITY (1U << 20)

/* socketpair gives these numbers, because the keeper has closed all others. */
enum { COMMAND_SOCKET, KEEPER_SOCKET };

/* glibc's other name for clone. ThreadSanitizer intercepts the usual one, and takes it for a fork. */
int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...);

struct job {
    struct cg_child *child;
    pid_t program;
    _Alignas(16) char keeper_stack[STACK_SIZE], command_stack[STACK_SIZE];
};

/* Returns once the new process has ended or called execve. A debugger would mistake it for a thread if it saw it. */
IN_CLONE static long start(int (*run)(void *), char *stack, int exit_signal, struct job *job)
{
    return __clone(run, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_UNTRACED | exit_signal, job);
}

IN_CLONE static int execute(void *argument)
{
    struct cg_child *child = ((struct job *)argument)->child;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    syscall(SYS_close, KEEPER_SOCKET);
    syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
    syscall(SYS_dup, STDOUT_FILENO);
    syscall(SYS_execve, child->arguments[0], child->arguments, (const char *[]){NULL});
    child->error = errno;
    return 1;
}

IN_CLONE static bool close_all_descriptors(void)
{
    /* The listing takes descriptor 0, so this works even if the program has none to spare. */
    syscall(SYS_close, 0);
    if (syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY) != 0)
        return false;
    _Alignas(struct dirent64) char listing[1024];
    long size;
    while ((size = syscall(SYS_getdents64, 0, listing, sizeof listing)) > 0) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(listing + at))->d_reclen) {
            long descriptor = 0;
            for (const char *digit = ((struct dirent64 *)(listing + at))->d_name; *digit >= '0'; digit++)
                descriptor = 10 * descriptor + (*digit - '0');
            if (descriptor > 0)
                syscall(SYS_close, descriptor);
        }
    }
    return size == 0 && syscall(SYS_close, 0) == 0;
}

IN_CLONE static bool open_sockets(uint64_t timeout_seconds)
{
    int sockets[2];
    struct timeval timeout = {.tv_sec = (time_t)timeout_seconds};
    return syscall(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, sockets) == 0 &&
           syscall(SYS_setsockopt, KEEPER_SOCKET, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
           syscall(SYS_setsockopt, KEEPER_SOCKET, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0;
}

/* Returns an errno. A command that ends without reading all of it is no error here: its reply and status tell why. */
IN_CLONE static int send_request(const struct cg_child *child)
{
    for (size_t sent = 0; sent < child->request.size;) {
        long size = syscall(SYS_sendto, KEEPER_SOCKET, child->request.data + sent, child->request.size - sent,
                            MSG_NOSIGNAL, NULL, 0);
        if (size < 0 && errno != EINTR)
            return errno == EPIPE || errno == ECONNRESET ? 0 : errno;
        sent += size < 0 ? 0 : (size_t)size;
    }
    syscall(SYS_shutdown, KEEPER_SOCKET, SHUT_WR);
    return 0;
}

IN_CLONE static int receive_reply(struct cg_child *child)
{
    struct cg_bytes *reply = &child->reply;
    for (;;) {
        if (reply->size == child->reply_capacity) {
            long larger = syscall(SYS_mremap, reply->data, reply->size, 2 * reply->size, MREMAP_MAYMOVE);
            if (larger == -1)
                return errno;
            reply->data = (const uint8_t *)larger;
            child->reply_capacity *= 2;
        }
        long size = syscall(SYS_read, KEEPER_SOCKET, reply->data + reply->size, child->reply_capacity - reply->size);
        if (size == 0 || (size < 0 && errno != EINTR))
            return size == 0 || errno == ECONNRESET ? 0 : errno;
        reply->size += size < 0 ? 0 : (size_t)size;
    }
}

IN_CLONE static int keep(void *argument)
{
    struct job *job = argument;
    struct cg_child *child = job->child;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (syscall(SYS_getppid) != job->program)
        return 0; /* the program died before the line above */
    syscall(SYS_prctl, PR_SET_NAME, "cudaguard");
    /* If the program ignores SIGCHLD, so would the keeper, and the command's status would be lost. */
    static const struct sigaction default_action;
    syscall(SYS_rt_sigaction, SIGCHLD, &default_action, NULL, _NSIG / 8);

    child->error = 0;
    long command = -1;
    if (!close_all_descriptors() || !open_sockets(child->timeout_seconds) ||
        (command = start(execute, job->command_stack, SIGCHLD, job)) < 0) {
        child->error = errno;
        return 0;
    }
    syscall(SYS_close, COMMAND_SOCKET);
    if (!child->error) {
        int error = send_request(child);
        error = error ? error : receive_reply(child);
        child->error = error == EAGAIN ? ETIMEDOUT : error;
    }
    syscall(SYS_kill, command, SIGKILL);
    syscall(SYS_wait4, command, &child->status, 0, NULL);
    return 0;
}

/* The keeper borrows this thread's errno. It inherits the blocked signals, so the program's handlers never run in it.
 */
static void *run_keeper(void *argument)
{
    struct job *job = argument;
    struct cg_child *child = job->child;
    child->error = ECHILD; /* until the keeper shows that it shares our memory, which under Valgrind it doesn't */
    long keeper = start(keep, job->keeper_stack, 0, job);
    int status = 0;
    if (keeper < 0) {
        child->error = errno;
    } else if (TEMP_FAILURE_RETRY(syscall(SYS_wait4, keeper, &status, __WALL, NULL)) == keeper && status != 0) {
        /* Someone killed the keeper. It may have been moving the reply, so the old address mustn't be unmapped. */
        child->error = EINTR;
        child->reply = (struct cg_bytes){0};
    }
    return NULL;
}

void cg_hidden_child_run(struct cg_child *child)
{
    void *reply = mmap(NULL, FIRST_REPLY_CAPACITY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    child->reply.data = reply == MAP_FAILED ? NULL : reply;
    child->reply_capacity = FIRST_REPLY_CAPACITY;
    child->error = ENOMEM;
    struct job *job = child->reply.data ? malloc(sizeof *job) : NULL;
    if (!job)
        return;
    job->child = child;
    job->program = getpid();
    if (!cg_call_on_own_thread(run_keeper, job))
        child->error = EAGAIN;
    free(job);
}

void cg_child_free_reply(struct cg_child *child)
{
    if (child->reply.data)
        munmap((void *)child->reply.data, child->reply_capacity);
}
