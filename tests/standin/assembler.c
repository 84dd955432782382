/*
 * The driver's assembler, for the stand-in, which runs PTX: what it makes is the text that it was given, unless it was
 * built with PTXAS. It misbehaves on a function that has checks and whose name starts with one of the words in
 * `faults`.
 */
#include "libguard/support/basics.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef PTXAS
#define PTXAS ""
#endif
#define ERRORS "ptxas fatal : refused\n"

CG_EXPORT int nvPTXCompilerGetVersion(unsigned *major, unsigned *minor);
CG_EXPORT int nvPTXCompilerCreate(char **compiler, size_t length, const char *ptx);
CG_EXPORT int nvPTXCompilerCompile(const char *compiler, int count, const char *const *arguments);
CG_EXPORT int nvPTXCompilerGetCompiledProgramSize(const char *compiler, size_t *size);
CG_EXPORT int nvPTXCompilerGetCompiledProgram(const char *compiler, void *program);
CG_EXPORT int nvPTXCompilerGetErrorLogSize(const char *compiler, size_t *size);
CG_EXPORT int nvPTXCompilerGetErrorLog(const char *compiler, char *log);
CG_EXPORT int nvPTXCompilerGetInfoLogSize(const char *compiler, size_t *size);
CG_EXPORT int nvPTXCompilerGetInfoLog(const char *compiler, char *log);

int nvPTXCompilerGetVersion(unsigned *major, unsigned *minor)
{
    *major = 13;
    *minor = 0;
    return 0;
}

int nvPTXCompilerCreate(char **compiler, size_t length, const char *ptx)
{
    *compiler = strndup(ptx, length);
    return !*compiler;
}

enum fault { REFUSED, CRASHES, EXITS, KILLED, SPINS, SLEEPS, STOPS, GROWS, DAWDLES, FRAGILE, NO_FAULT };
static const char *const faults[] = {"refused", "crashes", "exits", "killed",  "spins",
                                     "sleeps",  "stops",   "grows", "dawdles", "fragile"};

/* In nvcc's PTX, a function's name follows a space, and its body ends with a brace at the start of a line. */
static enum fault fault_in(const char *ptx)
{
    for (enum fault fault = 0; fault < NO_FAULT; fault++) {
        for (const char *name = ptx; (name = strstr(name, faults[fault])); name++) {
            const char *body = strpbrk(name, "{;"), *end = strstr(name, "\n}\n");
            if (name[-1] == ' ' && body && *body == '{' && end > body &&
                memmem(body, (size_t)(end - body), "cudaguard", strlen("cudaguard")))
                return fault;
        }
    }
    return NO_FAULT;
}

static char cubin[1 << 20];
static size_t cubin_size;

/* The shell's descriptors 8 and 9 are files in memory. */
static bool run_ptxas(const char *ptx)
{
    int in = dup2(memfd_create("ptx", 0), 8), out = dup2(memfd_create("cubin", 0), 9);
    if (write(in, ptx, strlen(ptx)) < 0 ||
        system("'" PTXAS "' -arch=sm_90 /dev/fd/8 -o /dev/fd/9")) /* NOLINT(cert-env33-c) */
        return false;
    cubin_size = (size_t)pread(out, cubin, sizeof cubin, 0);
    return cubin_size < sizeof cubin;
}

int nvPTXCompilerCompile(const char *compiler, int count, const char *const *arguments)
{
    puts("the assembler prints");
    fputs("the assembler prints\n", stderr);
    fflush(stdout);
    enum fault fault = fault_in(compiler);
    if (fault == CRASHES || (fault == FRAGILE && strstr(compiler, "\"frequency")))
        *(volatile char *)ERRORS = 0;
    if (fault == EXITS)
        exit(EXIT_SUCCESS);
    if (fault == KILLED)
        raise(SIGKILL);
    /* Job control may continue a stopped process. */
    for (volatile bool stops = fault == STOPS; stops;)
        raise(SIGSTOP);
    if (fault == DAWDLES)
        sleep(1);
    if (fault == SLEEPS)
        pause();
    for (volatile bool spins = fault == SPINS; spins;)
        continue;
    while (fault == GROWS &&
           mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED)
        usleep(1000);
    return fault == REFUSED || (*PTXAS && !run_ptxas(compiler));
}

int nvPTXCompilerGetCompiledProgramSize(const char *compiler, size_t *size)
{
    *size = cubin_size ? cubin_size : strlen(compiler) + 1;
    return 0;
}

int nvPTXCompilerGetCompiledProgram(const char *compiler, void *program)
{
    memcpy(program, cubin_size ? cubin : compiler, cubin_size ? cubin_size : strlen(compiler) + 1);
    return 0;
}

int nvPTXCompilerGetErrorLogSize(const char *compiler, size_t *size)
{
    *size = strlen(ERRORS);
    return 0;
}

int nvPTXCompilerGetErrorLog(const char *compiler, char *log)
{
    memcpy(log, ERRORS, sizeof ERRORS);
    return 0;
}

int nvPTXCompilerGetInfoLogSize(const char *compiler, size_t *size)
{
    *size = 0;
    return 0;
}

int nvPTXCompilerGetInfoLog(const char *compiler, char *log)
{
    *log = '\0';
    return 0;
}
