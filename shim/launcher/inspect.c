/* `cudaguard inspect`: its command line and its output. */
#include "libguard/image/host_file.h"
#include "libguard/image/vendor_code.h"
#include "libguard/report/json_writer.h"
#include "libguard/report/phrases.h"
#include "libguard/stack/stack.h"
#include "libguard/support/mapped_file.h"
#include "shim/launcher/arguments.h"
#include "shim/launcher/commands.h"
#include "shim/launcher/inspection.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define USAGE "cudaguard inspect [--arch=sm_XX] [--json | --ptx] [FLAGS] FILE..."
#define LOWEST_ARCH 50
#define HIGHEST_ARCH 999

enum format { TABLE, JSON, PTX };

struct command {
    unsigned arch; /* 0 for the newest in each file */
    enum format format;
    void (*help)(void); /* what to print in place of inspecting, or NULL */
    const struct cg_options *options;
    bool lacks_checks;
};

struct listing {
    const char *path;
    unsigned arch;
    size_t module;
    uint64_t kernels, checked_kernels, accesses, unchecked_accesses;
    uint32_t reasons_seen; /* a bit for each enum cg_skip_reason */
};

static void print_help(void)
{
    puts("Usage: " USAGE "\n"
         "Says which kernels will get access checks, and if not, why. It needs no GPU. FILE is a program, a shared or\n"
         "static library, an object file, a fat binary, a cubin or PTX.\n\n"
         "  --arch=sm_XX  the GPU to answer for; by default, the newest that FILE has code for\n"
         "  --json        print one line of JSON for each kernel\n"
         "  --ptx         print the PTX with its checks, in place of the list\n\n"
         "The flags of a run apply too, such as --kernel-name. With --require=access, a kernel without checks gives\n"
         "the exit status of an error.");
}

/* Prints the table in docs/builds.md. Markdown would take __launch_bounds__ for bold text. */
static void print_reason_table(void)
{
    puts("| `reason` | Meaning and fix |\n|---|---|");
    for (enum cg_skip_reason reason = CG_SKIP_NONE + 1; reason < CG_SKIP_REASON_COUNT; reason++) {
        printf("| `%s` | ", cg_skip_name(reason));
        for (const char *at = cg_skip_advice(reason); *at; at++)
            printf(*at == '_' ? "\\%c" : "%c", *at);
        puts(" |");
    }
}

static bool read_arch(struct command *command, const char *value)
{
    const char *digits = value && strncmp(value, "sm_", 3) == 0 ? value + 3 : value;
    char *end = NULL;
    unsigned long arch = digits && *digits >= '0' && *digits <= '9' ? strtoul(digits, &end, 10) : 0;
    if (arch < LOWEST_ARCH || arch > HIGHEST_ARCH || (*end && (!strchr("af", *end) || end[1]))) {
        cg_say("--arch takes a GPU architecture such as sm_90, not '%s'", value ? value : "");
        return false;
    }
    command->arch = (unsigned)arch;
    return true;
}

/* Takes our own flags out of `words`, and leaves those of a run and the files. */
static bool take_flags(struct command *command, char **words)
{
    char **kept = words;
    for (bool ended = false; *words; words++) {
        const char *flag = (ended |= strcmp(*words, "--") == 0) ? "" : *words;
        if (strcmp(flag, "--json") == 0 || strcmp(flag, "--ptx") == 0) {
            command->format = flag[2] == 'j' ? JSON : PTX;
        } else if (strcmp(flag, "--help") == 0 || strcmp(flag, "-h") == 0) {
            command->help = print_help;
        } else if (strcmp(flag, "--help=markdown") == 0) {
            command->help = print_reason_table;
        } else if (strncmp(flag, "--arch", 6) == 0 && (flag[6] == '=' || !flag[6])) {
            if (!read_arch(command, flag[6] ? flag + 7 : *++words))
                return false;
        } else {
            *kept++ = *words;
        }
    }
    *kept = NULL;
    return true;
}

static void print_row(const struct command *command, const struct cg_kernel_row *row, const char *name)
{
    struct cg_text text = {0};
    if (row->skip_reason)
        printf("  %-20s %8s  ", cg_skip_name(row->skip_reason), "-");
    else
        printf("  %-20s %8" PRIu32 "  ", row->is_patched ? "checked (patched)" : "checked", row->checked_accesses);
    cg_add_name(&text, &(struct cg_style){.whole = command->options->verbosity >= 2}, name);
    fputs(cg_text_string(&text), stdout);
    cg_text_free(&text);
    if (row->unchecked_accesses)
        printf("  [%" PRIu32 " more can't be checked]", row->unchecked_accesses);
    putchar('\n');
}

static void print_json(const struct listing *listing, const struct cg_kernel_row *row, const char *name,
                       const struct cg_text *log)
{
    struct cg_text json = {0};
    cg_json_open(&json, NULL, '{');
    cg_json_string(&json, "type", row->mangled ? "kernel" : name ? "device-functions" : "module");
    cg_json_string(&json, "file", listing->path);
    cg_json_number(&json, "module", listing->module);
    cg_json_number(&json, "arch", listing->arch);
    cg_json_string(&json, "kernel", row->mangled ? name : NULL);
    cg_json_string(&json, "mangled", row->mangled);
    cg_json_flag(&json, "checked", !row->skip_reason);
    cg_json_flag(&json, "patched", row->is_patched && !row->skip_reason);
    cg_json_number(&json, "accesses", row->checked_accesses);
    cg_json_number(&json, "unchecked_accesses", row->unchecked_accesses);
    cg_json_string(&json, "reason", cg_skip_name(row->skip_reason));
    cg_json_string(&json, "advice", cg_skip_advice(row->skip_reason));
    cg_json_string(&json, "detail", row->skip_reason ? log->data : NULL);
    cg_json_close(&json, '}');
    puts(cg_text_string(&json));
    cg_text_free(&json);
}

/* `name` is NULL for a module whose kernels can't be listed. */
static void show_row(struct command *command, struct listing *listing, const struct cg_kernel_row *row,
                     const char *name, const struct cg_text *log)
{
    bool is_vendor = row->skip_reason == CG_SKIP_VENDOR_LIBRARY;
    if (command->format == TABLE)
        print_row(command, row,
                  name        ? name
                  : is_vendor ? "(NVIDIA's own kernels)"
                              : "(a module whose kernels can't be listed)");
    else if (command->format == JSON)
        print_json(listing, row, name, log);
    listing->kernels += row->mangled != NULL;
    listing->checked_kernels += row->mangled && !row->skip_reason;
    listing->accesses += row->checked_accesses;
    listing->unchecked_accesses += row->unchecked_accesses;
    listing->reasons_seen |= 1U << row->skip_reason;
    /* We don't read the names of NVIDIA's kernels, so any filter of the user's is taken to leave them out. */
    bool is_filtered = is_vendor && (command->options->kernel_name || command->options->kernel_name_exclude);
    command->lacks_checks |= row->skip_reason && row->skip_reason != CG_SKIP_EXCLUDED && !is_filtered;
}

static void show_inspection(struct command *command, struct listing *listing, struct cg_inspection *inspection)
{
    CG_VECTOR_EACH (row, &inspection->kernels) {
        char *demangled = cg_demangle(row->mangled);
        show_row(command, listing, row, demangled ? demangled : row->mangled, &inspection->log);
        free(demangled);
    }
    const struct cg_kernel_row *functions = &inspection->device_functions;
    if (functions->checked_accesses || functions->unchecked_accesses)
        show_row(command, listing, functions, "(device functions that kernels call)", &inspection->log);

    enum cg_skip_reason reason = inspection->skip_reason;
    bool may_hide_kernels = reason == CG_SKIP_UNREADABLE || reason == CG_SKIP_TOO_LARGE ||
                            reason == CG_SKIP_NOT_UNDERSTOOD || reason == CG_SKIP_LTO ||
                            reason == CG_SKIP_VENDOR_LIBRARY;
    if (inspection->kernels.count == 0 && may_hide_kernels)
        show_row(command, listing, &(struct cg_kernel_row){.skip_reason = reason}, NULL, &inspection->log);
    if (inspection->log.data && command->format != JSON)
        cg_say("%s, module %zu: %.*s", listing->path, listing->module, (int)strcspn(inspection->log.data, "\n"),
               inspection->log.data);
    if (inspection->is_patched && inspection->kernels.count && command->format == PTX)
        cg_say("%s, module %zu: its checks are in machine code, so there is no PTX to show", listing->path,
               listing->module);
    for (size_t i = 0; i < inspection->units.count && command->format == PTX && !inspection->is_patched; i++)
        printf("// Module %zu, unit %zu, with cudaguard's checks for sm_%u\n%s\n", listing->module, i + 1,
               listing->arch, cg_text_string(&inspection->units.items[i].text));
}

static void show_totals(const struct command *command, const struct listing *listing)
{
    if (command->format == TABLE) {
        printf("%" PRIu64 " of %" PRIu64 " kernels get access checks, on %" PRIu64 " of %" PRIu64 " accesses.\n",
               listing->checked_kernels, listing->kernels, listing->accesses,
               listing->accesses + listing->unchecked_accesses);
    }
    for (enum cg_skip_reason reason = CG_SKIP_NONE + 1; listing->reasons_seen >> reason; reason++) {
        if ((listing->reasons_seen >> reason & 1) && command->format == TABLE)
            printf("%s: %s\n", cg_skip_name(reason), cg_skip_advice(reason));
        else if ((listing->reasons_seen >> reason & 1) && command->format == PTX)
            cg_say("%s: some kernels are left out (%s). %s", listing->path, cg_skip_name(reason),
                   cg_skip_advice(reason));
    }
}

static bool inspect_images(struct command *command, const char *path, cg_images *images)
{
    struct listing listing = {.path = path, .arch = command->arch};
    for (size_t i = 0; i < images->count && !command->arch; i++)
        listing.arch = (unsigned)cg_max(listing.arch, cg_newest_arch(&images->items[i]));
    if (command->format == TABLE)
        printf("%s on %s\n  %-20s %8s  %s\n", path,
               listing.arch ? cg_target_name((struct cg_target){.arch = listing.arch}).text : "any GPU", "STATUS",
               "ACCESSES", "KERNEL");

    CG_VECTOR_EACH (image, images) {
        struct cg_inspection inspection;
        bool inspected = cg_inspect_image(&inspection, image, listing.arch, command->options);
        listing.module++;
        if (inspected)
            show_inspection(command, &listing, &inspection);
        cg_inspection_free(&inspection);
        if (!inspected) {
            cg_say("%s: out of memory", path);
            return false;
        }
    }
    show_totals(command, &listing);
    return true;
}

static const char *file_error(enum cg_skip_reason reason, const cg_images *images)
{
    if (reason == CG_SKIP_UNREADABLE)
        return "not a 64-bit program, library or object file, nor a whole fat binary, cubin or PTX file";
    if (reason == CG_SKIP_TOO_LARGE)
        return "past cudaguard's size limits";
    if (reason)
        return "out of memory";
    return images->count ? NULL : "holds no device code; inspect the libraries that it loads";
}

static bool inspect_file(struct command *command, const char *path)
{
    struct cg_bytes file = cg_map_file(path);
    if (!file.data) {
        cg_say("%s: %s", path, errno == ESPIPE ? "not a regular file" : strerror(errno));
        return false;
    }
    cg_images images = {0};
    enum cg_skip_reason reason =
        cg_is_vendor_file_name(path) ? cg_images_add_vendor(&images) : cg_images_in_file(file, &images);
    const char *error = file_error(reason, &images);
    if (error)
        cg_say("%s: %s", path, error);
    bool inspected = !error && inspect_images(command, path, &images);
    cg_images_free(&images);
    cg_unmap_file(file);
    return inspected;
}

static int inspect_files(struct command *command, char **paths)
{
    bool all_read = true;
    for (; *paths; paths++)
        all_read &= inspect_file(command, *paths);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cg_say("can't write the output: %s", strerror(errno));
        return CG_USAGE_EXIT_STATUS;
    }
    if (!all_read)
        return CG_USAGE_EXIT_STATUS;
    bool unmet = (command->options->require & CG_REQUIRE_ACCESS) && command->lacks_checks;
    return unmet ? (int)command->options->error_exitcode : 0;
}

static bool names_a_file(char **words)
{
    for (; *words; words++)
        if (**words != '-' || (strcmp(*words, "--") == 0 && words[1]))
            return true;
    return false;
}

int cg_inspect_main(int argc, char **argv)
{
    (void)argc;
    struct command command = {0};
    if (!take_flags(&command, argv + 1))
        return CG_USAGE_EXIT_STATUS;
    if (command.help) {
        command.help();
        return 0;
    }
    if (!names_a_file(argv + 1)) {
        cg_say("no file to inspect. Usage: " USAGE);
        return CG_USAGE_EXIT_STATUS;
    }
    struct cg_arguments arguments;
    if (!cg_arguments_read(&arguments, argv + 1))
        return CG_USAGE_EXIT_STATUS;
    command.options = &arguments.options;
    int status = 0;
    if (arguments.page)
        arguments.page();
    else
        status = inspect_files(&command, arguments.command);
    cg_arguments_free(&arguments);
    return status;
}
