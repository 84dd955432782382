/*
 * cudaguard's interface for tests and for programs with their own memory pools. C99, usable from C++ and through a
 * foreign function interface. Every function is thread-safe, and harmless before CUDA is used. Those that sweep wait
 * for the GPU, so don't call them from a stream callback or during a capture.
 */
#ifndef CUDAGUARD_H
#define CUDAGUARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With CUDAGUARD_OPTIONAL defined, a program needn't link the library: each function is NULL unless it is preloaded. */
#ifdef CUDAGUARD_OPTIONAL
#define CUDAGUARD_API __attribute__((visibility("default"), weak))
#else
#define CUDAGUARD_API __attribute__((visibility("default")))
#endif

/*
 * A finding, with the words of the JSON log. It and its strings last until the process ends. A string that doesn't
 * apply is NULL, and a number 0. Later versions may add members at the end.
 */
struct cudaguard_finding {
    const char *severity; /* "error" or "warning" */
    const char *kind;     /* "out-of-bounds", "use-after-free", "double-free", "invalid-free", "wild-access",
                             "misaligned", "rejected-launch", "uninitialized", "leak" or "fault" */
    const char *detector; /* "api", "canary", "access", "fence" or "device" */
    const char *access;   /* "read", "write" or "atomic" */
    const char *space;    /* "global", "shared", "local", "constant" or "host" */
    const char *kernel;   /* demangled */
    const char *api;      /* the host call */
    const char *file;
    const char *buffer_name;
    const char *text; /* the whole report, without colour */
    uint64_t address, size;
    uint64_t buffer_address, buffer_size;
    int64_t offset; /* of the access, from the buffer's start */
    uint32_t line;
    uint32_t id;          /* as in the JSON log */
    const char *test;     /* see cudaguard_name_test */
    const char *argument; /* the parameter of a library call */
};

/* Such as "0.1.0". */
CUDAGUARD_API const char *cudaguard_version(void);

/* Waits for the work queued so far, checks every guard zone, and reports what is due. Returns cudaguard_error_count. */
CUDAGUARD_API size_t cudaguard_sweep(void);

/*
 * What this process has found, without suppressed and expected findings. None of the three sweeps.
 *
 * A repeat is merged into its first report, but a test must still see it. So a finding is listed again, and counted
 * again, when it recurs after one of the counts was read: a count that is the same before and after a test means that
 * the test found nothing.
 */
CUDAGUARD_API size_t cudaguard_error_count(void);
/* Errors and warnings. */
CUDAGUARD_API size_t cudaguard_finding_count(void);
/* In the order they came, from 0. NULL past the last. */
CUDAGUARD_API const struct cudaguard_finding *cudaguard_get_finding(size_t index);

/*
 * Sweeps, then expects one finding of `kind`, or of any kind if that is NULL. The finding and its repeats are neither
 * printed nor counted. Several expectations may be open at once. Returns 0, or -1 for an unknown kind or with no
 * memory.
 */
CUDAGUARD_API int cudaguard_expect(const char *kind);
/*
 * Sweeps, and closes every expectation: from here on, the same findings count again. Returns how many were unmet.
 * Each of those also fails the run, as does one that is still unmet at exit.
 */
CUDAGUARD_API size_t cudaguard_end_expectations(void);
/* The same, but an unmet one doesn't fail the run: for a test runner that gives the verdict, or skips the test. */
CUDAGUARD_API size_t cudaguard_drop_expectations(void);

/*
 * Sweeps, then puts a copy of `name` in later findings, as their `test`. NULL names none. Under the launcher, a process
 * that calls this leaves its summary to the launcher, which prints one for all of a test run's processes.
 */
CUDAGUARD_API void cudaguard_name_test(const char *name);

/* Reports call the live buffer that holds `pointer` by a copy of `name`. Returns 0, or -1 if there is none. */
CUDAGUARD_API int cudaguard_name_buffer(const void *pointer, const char *name);

/* Between these, in any thread, findings are dropped. They nest, and both sweep first. */
CUDAGUARD_API void cudaguard_pause(void);
CUDAGUARD_API void cudaguard_resume(void);

/*
 * Gives `size` bytes at `pointer`, inside a buffer that the program's own pool allocated, their own bounds. The
 * `padding` bytes after them, which may be 0, become a guard zone. No queued work may be using any of this memory.
 * Returns 0, or -1 if the piece stays a plain part of its pool.
 */
CUDAGUARD_API int cudaguard_register_piece(const void *pointer, size_t size, size_t padding);
/* The same for a pool that reuses memory in stream order: the piece's start and release follow `stream`'s work. */
CUDAGUARD_API int cudaguard_register_piece_async(const void *pointer, size_t size, size_t padding, void *stream);
/* Checks the piece's guard zone; from here on an access to it is a use after free. Returns 0, or -1 if no live piece
 * starts at `pointer`. */
CUDAGUARD_API int cudaguard_release_piece(const void *pointer);
/* The padding that cudaguard would give a piece of `size` bytes. */
CUDAGUARD_API size_t cudaguard_piece_padding(size_t size);

/* Called after each new finding is logged, and does nothing: it is a place for a debugger's breakpoint. */
CUDAGUARD_API void cudaguard_on_finding(const struct cudaguard_finding *finding);

#ifdef __cplusplus
}
#endif

#endif
