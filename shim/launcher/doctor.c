/* `cudaguard doctor`: checks whether cudaguard will work on this machine. */
#include "libguard/report/status_file.h"
#include "libguard/sass/patch.h"
#include "shim/launcher/commands.h"
#include "shim/launcher/planted_bug.h"
#include "shim/launcher/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OLDEST_DRIVER 12000
#define OLDEST_ARCHITECTURE 75
#define LONGEST_LINE 256

static const char help[] =
    "Usage: cudaguard doctor [--planted-bug | --planted-fix]\n\n"
    "Checks the library, " CG_OPTIONS_VARIABLE ", the driver, the GPUs, the toolkit and nsys, then runs a planted bug\n"
    "and its fix on the first GPU, with checks in PTX and then in machine code. Exits 1 if a line says FAIL. A note "
    "is\n"
    "about something optional.\n\n"
    "  --planted-bug, --planted-fix   only run that program, as in: cudaguard cudaguard doctor --planted-bug\n";

enum grade { OK, NOTE, FAIL };

/* Prints the line for one check. Returns false if it is a failure. */
static CG_PRINTF(3) bool tell(enum grade grade, const char *subject, const char *format, ...)
{
    printf("%-5s %-12s", (const char *[]){"ok", "note", "FAIL"}[grade], subject);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
    return grade != FAIL;
}

static bool check_library(void)
{
    char *folder = cg_library_folder();
    bool found = folder ? tell(OK, "library", "%s/" CG_LIBRARY_NAME ", version " CUDAGUARD_VERSION_TEXT, folder)
                        : tell(FAIL, "library", "not found; keep bin and lib together when moving cudaguard");
    free(folder);
    return found;
}

static bool check_options(void)
{
    const char *settings = getenv(CG_OPTIONS_VARIABLE);
    struct cg_options options;
    struct cg_text error = {0};
    bool valid = cg_options_parse(&options, settings, &error)
                     ? tell(OK, "options", "%s", settings && *settings ? settings : "the defaults")
                     : tell(FAIL, "options", "in " CG_OPTIONS_VARIABLE ": %s", cg_text_string(&error));
    cg_options_free(&options);
    cg_text_free(&error);
    return valid;
}

static bool check_driver(void *driver, int *version)
{
    if (!driver)
        return tell(FAIL, "driver", "%s. Install NVIDIA's driver, or give the container a GPU", dlerror());
    CUresult result = CG_CALL_DRIVER(driver, cuDriverGetVersion, version);
    if (result != CUDA_SUCCESS)
        return tell(FAIL, "driver", "cuDriverGetVersion failed with %s", cg_driver_error_name(driver, result));
    bool too_old = *version < OLDEST_DRIVER;
    return tell(too_old ? FAIL : OK, "driver", "CUDA %d.%d%s", *version / 1000, *version % 1000 / 10,
                too_old ? "; cudaguard needs 12.0 or newer" : "");
}

static bool check_gpu(void *driver, int ordinal, unsigned *arch)
{
    CUdevice device = 0;
    char name[LONGEST_LINE] = "unnamed";
    int major = 0, minor = 0;
    CG_CALL_DRIVER(driver, cuDeviceGet, &device, ordinal);
    CG_CALL_DRIVER(driver, cuDeviceGetName, name, sizeof name, device);
    CG_CALL_DRIVER(driver, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    CG_CALL_DRIVER(driver, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    *arch = (unsigned)(major * 10 + minor);
    bool too_old = *arch < OLDEST_ARCHITECTURE;
    return tell(too_old ? FAIL : OK, "GPU", "%d: %s, sm_%d%d%s", ordinal, name, major, minor,
                too_old ? "; cudaguard needs sm_75 or newer" : "");
}

static bool check_gpus(void *driver, unsigned *first_arch)
{
    int count = 0;
    CUresult result = CG_CALL_DRIVER(driver, cuInit, 0);
    if (result == CUDA_SUCCESS)
        result = CG_CALL_DRIVER(driver, cuDeviceGetCount, &count);
    if (result != CUDA_SUCCESS || count == 0)
        return tell(FAIL, "GPU", "none is usable (%s); see nvidia-smi and CUDA_VISIBLE_DEVICES",
                    cg_driver_error_name(driver, result));
    bool usable = true;
    for (int ordinal = 0; ordinal < count; ordinal++)
        usable &= check_gpu(driver, ordinal, ordinal ? &(unsigned){0} : first_arch);
    return usable;
}

/* What follows `marker` on the first line of the command's output that has it, or NULL. */
static const char *output_after(const char *command, const char *marker, char line[LONGEST_LINE])
{
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c): the commands are constants */
    if (!output)
        return NULL;
    const char *found = NULL;
    while (!found && fgets(line, LONGEST_LINE, output)) {
        line[strcspn(line, "\n")] = '\0';
        found = strstr(line, marker);
    }
    pclose(output);
    return found ? found + strlen(marker) : NULL;
}

static void check_toolkit(int driver_version)
{
    char line[LONGEST_LINE], *rest;
    const char *release = output_after("nvcc --version 2>&1", ", release ", line);
    if (!release) {
        tell(NOTE, "toolkit", "nvcc is not on PATH; running under cudaguard doesn't need it");
        return;
    }
    long major = strtol(release, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    bool too_new = driver_version && major * 1000 + minor * 10 > driver_version;
    tell(too_new ? NOTE : OK, "toolkit", "CUDA %ld.%ld%s", major, minor,
         too_new ? ", newer than the driver, which may refuse its PTX; such kernels get no access checks" : "");
}

static void check_nsys(void)
{
    char line[LONGEST_LINE];
    const char *version = output_after("nsys --version 2>&1", "Systems version ", line);
    tell(version ? OK : NOTE, "nsys", "%s", version ? version : "not on PATH; it is needed only for profiles");
}

/* Runs the planted bug or its fix under cudaguard, with fixed options in place of the user's. */
static struct cg_run_result run_planted(char *flag, const char *machine_code)
{
    char settings[LONGEST_LINE];
    snprintf(settings, sizeof settings, "log_file=/dev/null:cache_dir=:require=access:machine_code=%s", machine_code);
    struct cg_run_result outcome = {0};
    struct cg_options options;
    struct cg_text error = {0};
    char *self = cg_own_path();
    unsetenv(CG_STATUS_FILE_VARIABLE); /* the planted bug must not fail an outer launcher */
    if (cg_options_parse(&options, settings, &error) && self)
        outcome = cg_run_guarded((char *[]){self, "doctor", flag, NULL}, settings, &options);
    free(self);
    cg_options_free(&options);
    cg_text_free(&error);
    return outcome;
}

/* False after telling, with this grade, what went wrong. */
static bool catches_planted_bug(const char *subject, const char *machine_code, enum grade grade)
{
    struct cg_run_result fix = run_planted("--planted-fix", machine_code);
    bool is_clean = fix.program.status == 0 && fix.reported.used_cuda;
    if (is_clean && run_planted("--planted-bug", machine_code).reported.program_failed)
        return true;
    tell(grade, subject, "%s; to see why: cudaguard --verbosity=3 --machine-code=%s cudaguard doctor --planted-%s",
         is_clean ? "the bug was missed" : "the fix didn't run clean and checked", machine_code,
         is_clean ? "bug" : "fix");
    return false;
}

static bool check_planted_bug(void)
{
    return catches_planted_bug("planted bug", "off", FAIL) &&
           tell(OK, "planted bug", "an out-of-bounds read was caught, and its fix is clean");
}

/* Where patching is off by default, its failure harms nobody. */
static bool check_patcher(unsigned arch)
{
    if (!cg_sass_knows(arch))
        return tell(NOTE, "patcher", "sm_%u's machine code isn't patched, so kernels need PTX to get access checks",
                    arch);
    bool is_default = cg_sass_is_proven(arch);
    if (!catches_planted_bug("patcher", "force", is_default ? FAIL : NOTE))
        return !is_default;
    return tell(OK, "patcher", "the same, in patched machine code%s",
                is_default ? "" : "; set machine_code=all to check kernels that have no PTX");
}

static int examine(void)
{
    bool can_run = check_library();
    bool options_valid = check_options();
    int driver_version = 0;
    unsigned arch = 0;
    void *driver = dlopen(CG_DRIVER_LIBRARY, RTLD_NOW);
    can_run &= check_driver(driver, &driver_version) && check_gpus(driver, &arch);
    check_toolkit(driver_version);
    check_nsys();
    if (!can_run)
        tell(NOTE, "planted bug", "not run, because of the failure above");
    return can_run && check_planted_bug() && check_patcher(arch) && options_valid ? EXIT_SUCCESS : EXIT_FAILURE;
}

int cg_doctor_main(int argc, char **argv)
{
    if (argc == 1)
        return examine();
    bool bug = strcmp(argv[1], "--planted-bug") == 0;
    if (argc == 2 && (bug || strcmp(argv[1], "--planted-fix") == 0))
        return cg_planted_bug_run(bug);
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return fputs(help, stdout) < 0 ? CG_USAGE_EXIT_STATUS : EXIT_SUCCESS;
    cg_say("doctor doesn't take '%s'; see cudaguard doctor --help", argv[argc - 1]);
    return CG_USAGE_EXIT_STATUS;
}
