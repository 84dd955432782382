#include "libguard/instrument/skip_reason.h"

static const struct {
    const char *name, *advice;
} reasons[CG_SKIP_REASON_COUNT] = {
    [CG_SKIP_VENDOR_LIBRARY] = {"vendor-library", "It is NVIDIA's code, which cudaguard leaves as it is: guard zones "
                                                  "catch its writes, and fence=end its reads. If it is yours, link "
                                                  "NVIDIA's libraries dynamically, or don't strip the program."},
    [CG_SKIP_NO_CODE] = {"no-code", "It has no code for this GPU: build it with an -arch that the GPU can run."},
    [CG_SKIP_NO_PTX] = {"no-ptx", "It has no PTX for this GPU, and its machine code isn't patched: build it with "
                                  "-lineinfo, or on sm_75 to sm_89 set machine_code=all."},
    [CG_SKIP_OTHER_PTX] = {"ptx-mismatch", "Its PTX is for another architecture than the machine code that runs, "
                                           "so it may be another program: build it with -lineinfo."},
    [CG_SKIP_LTO] = {"lto", "Link-time optimisation left no PTX of the final code: pass -lineinfo when compiling "
                            "and linking, or build it without -dlto."},
    [CG_SKIP_UNREADABLE] = {"unreadable", "Its image is damaged, or in a format that cudaguard doesn't know."},
    [CG_SKIP_TOO_LARGE] = {"too-large", "Its module is past cudaguard's size limits: split it."},
    [CG_SKIP_NO_MEMORY] = {"out-of-memory", "The host ran out of memory while its module was being prepared."},
    [CG_SKIP_NOT_UNDERSTOOD] = {"ptx-not-understood", "Its PTX could not be rewritten: verbosity=2 says where."},
    [CG_SKIP_NOT_DECODED] = {"code-not-understood", "Its machine code is damaged, or of a kind that cudaguard can't "
                                                    "patch: build it with -lineinfo, which adds its PTX."},
    [CG_SKIP_NO_ROOM] = {"no-room", "Its machine code leaves no registers or constant memory for the checks: "
                                    "build it with -lineinfo, which adds its PTX."},
    [CG_SKIP_NOT_ASSEMBLED] = {"not-assembled", "The driver could not assemble its PTX, with checks added, into "
                                                "the same kernels: verbosity=2 shows the log."},
    [CG_SKIP_ASSEMBLER_LIMIT] = {"assembler-limit",
                                 "Assembling it took too long or too much memory: "
                                 "raise assembler_timeout or assembler_memory. verbosity=2 says which."},
    [CG_SKIP_NO_ASSEMBLER] =
        {"no-assembler",
         "The driver's assembler could not be run in a child process: let the "
         "program start processes and read /proc, leave libcudaguard.so in place, and install libnvidia-ptxjitcompiler "
         "beside libcuda. verbosity=2 says what failed."},
    [CG_SKIP_NOT_LOADED] = {"not-loaded", "The driver refused the rewritten module: verbosity=2 shows the error."},
    [CG_SKIP_LAUNCH_LIMITS] = {"launch-limits", "With checks it would allow smaller launches than it does now: "
                                                "give it __launch_bounds__."},
    [CG_SKIP_MIXED_GPUS] = {"mixed-gpus", "It can't be checked on every kind of GPU in this machine: choose one "
                                          "kind with CUDA_VISIBLE_DEVICES."},
    [CG_SKIP_EAGER_LOADING] = {"eager-loading", "Rewriting all of a large library at start-up would take too "
                                                "long: unset CUDA_MODULE_LOADING, or set kernel_name."},
    [CG_SKIP_UNSEEN] = {"load-not-seen", "Its module was loaded by a route that cudaguard doesn't see."},
    [CG_SKIP_NO_PROXY] = {"no-proxy", "Its module is patched one kernel at a time, and this one's copy could not be "
                                      "loaded or used: verbosity=2 says why. Build it with -lineinfo."},
    [CG_SKIP_NO_TABLE] = {"no-table", "The table of bounds could not be set up: memory ran short, or a driver call "
                                      "failed."},
    [CG_SKIP_EXCLUDED] = {"excluded", "kernel_name or kernel_name_exclude leaves it out."},
    [CG_SKIP_TURNED_OFF] = {"access-checks-off", "access_checks=0 leaves it out."},
};

const char *cg_skip_name(enum cg_skip_reason reason)
{
    return reasons[reason].name;
}

const char *cg_skip_advice(enum cg_skip_reason reason)
{
    return reasons[reason].advice;
}

bool cg_skip_is_for_ptx(enum cg_skip_reason reason)
{
    return reason == CG_SKIP_NO_PTX || reason == CG_SKIP_OTHER_PTX || reason == CG_SKIP_LTO ||
           reason == CG_SKIP_NOT_UNDERSTOOD || reason == CG_SKIP_NOT_ASSEMBLED || reason == CG_SKIP_ASSEMBLER_LIMIT ||
           reason == CG_SKIP_NO_ASSEMBLER || reason == CG_SKIP_LAUNCH_LIMITS;
}
