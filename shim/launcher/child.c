#include "shim/launcher/child.h"

#include "libguard/options/options.h"
#include "shim/launcher/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CANNOT_RUN_STATUS 126
#define NOT_FOUND_STATUS 127
#define SIGNAL_STATUS_BASE 128

/* The signal settings that the launcher changes in order to wait. The program must start with the original ones. */
struct signal_state {
    sigset_t mask;
    struct sigaction on_child;
};

static _Noreturn void become(char **command, const struct signal_state *inherited, pid_t launcher, int failure_pipe)
{
    /* We can't catch SIGKILL to pass it on, so Linux is asked to kill the program when the launcher dies. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher)
        raise(SIGKILL);
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    execvp(command[0], command);

    int error = errno;
    bool is_here = error == ENOENT && access(command[0], X_OK) == 0;
    const char *hint = !is_here                  ? ""
                       : strchr(command[0], '/') ? " (the file exists, so its interpreter is missing)"
                                                 : " (write ./ before a program in this folder)";
    cg_say("can't run '%s': %s%s", command[0], strerror(error), hint);
    if (write(failure_pipe, "", 1) != 1)
        _exit(CG_USAGE_EXIT_STATUS);
    _exit(error == ENOENT ? NOT_FOUND_STATUS : CANNOT_RUN_STATUS);
}

/* These are atomic because the signal handler may run on a thread that a preloaded tool or the driver has started. */
static _Atomic pid_t running_program;
static atomic_bool asked_to_stop, program_stopped;

/* After Ctrl-Z the shell waits for the launcher to stop, so the launcher stops once the program has. */
static void stop_with_program(void)
{
    if (program_stopped && atomic_exchange(&asked_to_stop, false))
        raise(SIGSTOP);
}

static bool should_pass_on(const siginfo_t *info, pid_t program)
{
    if (info->si_code == SI_USER || info->si_code == SI_QUEUE || info->si_code == SI_TKILL)
        return info->si_pid != program && info->si_pid != getpid();
    /* The program gets a terminal's signals directly, except for a hangup, which goes only to the session's leader. */
    if (info->si_signo == SIGHUP || info->si_signo == SIGCONT)
        return getsid(0) == getpid();
    return info->si_signo == SIGALRM; /* an alarm that was set before we started isn't inherited by fork */
}

static bool is_our_own_fault(const siginfo_t *info)
{
    int number = info->si_signo;
    return info->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    pid_t program = running_program;
    if (is_our_own_fault(info))
        signal(number, SIG_DFL);
    else if (program && should_pass_on(info, program))
        kill(program, number);

    if (number == SIGCONT)
        asked_to_stop = program_stopped = false;
    else if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
        asked_to_stop = true;
    stop_with_program();
    errno = saved_errno;
}

/* Returns the program's wait status. */
static int relay_signals_until_exit(pid_t program)
{
    running_program = program;
    struct sigaction relay = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (int number = 1; number < NSIG; number++) {
        if (number != SIGCHLD)
            sigaction(number, &relay, NULL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    int status = W_EXITCODE(CG_USAGE_EXIT_STATUS, 0);
    for (;;) {
        /* As a container's first process, we must also reap orphans. */
        int change;
        pid_t changed = waitpid(-1, &change, WUNTRACED | WCONTINUED);
        if (changed < 0 && errno != EINTR)
            break;
        if (changed != program)
            continue;
        if (WIFEXITED(change) || WIFSIGNALED(change)) {
            status = change;
            break;
        }
        program_stopped = WIFSTOPPED(change);
        stop_with_program();
    }
    running_program = 0;
    program_stopped = false;
    signal(SIGTTOU, SIG_IGN); /* the program may have left the terminal to a process group that is gone */
    return status;
}

struct cg_child cg_child_run(char **command)
{
    sigset_t signals;
    sigfillset(&signals);
    struct signal_state inherited;
    sigprocmask(SIG_SETMASK, &signals, &inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);

    int failure_pipe[2];
    pid_t launcher = getpid();
    struct cg_child child = {.pid = pipe2(failure_pipe, O_CLOEXEC | O_NONBLOCK) == 0 ? fork() : -1};
    if (child.pid < 0) {
        cg_say("can't start a process: %s", strerror(errno));
        return (struct cg_child){.status = CG_USAGE_EXIT_STATUS};
    }
    if (child.pid == 0)
        become(command, &inherited, launcher, failure_pipe[1]);
    close(failure_pipe[1]);

    int status = relay_signals_until_exit(child.pid);
    child.started = read(failure_pipe[0], &(char){0}, 1) != 1;
    close(failure_pipe[0]);
    child.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child.status = child.signal ? SIGNAL_STATUS_BASE + child.signal : WEXITSTATUS(status);
    return child;
}

void cg_die_by_signal(int number)
{
    /* The launcher must not dump core, or its dump would replace the program's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    raise(number);
}
