/* From an image to its replacement, with real machine code: the remedies, the comparison, and several GPUs. */
#include "libguard/modules/replacement.h"

#include "libguard/modules/modules.h"
#include "libguard/modules/stack_limit.h"
#include "libguard/report/report.h"
#include "libguard/support/file.h"
#include "libguard/support/mapped_file.h"
#include "tests/unit/modules/scratch.h"
#include "tests/unit/modules/tool_driver.h"
#include "tests/unit/suite.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER_OF(version) ".version " version "\n.target sm_80\n.address_size 64\n"
#define HEADER HEADER_OF("8.0")
#define KERNEL(name, statements)                                                                                      \
    ".visible .entry " name "(.param .u64 p) {\n.reg .b64 %rd1; .reg .b32 %r1;\nld.param.u64 %rd1, [p];\n" statements \
    "\nret;\n}\n"
#define STORE(name) KERNEL(name, "st.u32 [%rd1], 7;")
#define LARGE_LIBRARY (1ULL << 30)

static struct cg_options options;
static struct cg_replacement made;
static struct cg_text log_text, fatbin;
static struct cg_image image;
static cg_cubin_names names;
static uint64_t file_size;

static void set_up(void)
{
    enter_scratch_folder();
    ck_assert(cg_options_parse(&options, "cache_dir=cache", &log_text));
    cg_modules_init(&tool_driver, &options);
    tool_driver_state = (struct tool_driver_state){.archs = {80}, .has_context = true};
}

static void tear_down(void)
{
    cg_replacement_free(&made);
    cg_image_free(&image);
    remove_scratch_folder();
}

static enum cg_skip_reason make(void)
{
    cg_replacement_free(&made);
    struct cg_map counts = {0};
    struct cg_load_request request = {&image, &(struct cg_jit_list){0}, true, file_size, "the module", NULL, &counts};
    enum cg_skip_reason reason = cg_replacement_make(&made, &request, &log_text);
    cg_map_free(&counts);
    cg_vector_free(&names);
    ck_assert(cg_cubin_read_names(cg_bytes_of_text(&made.image), &names));
    return reason;
}

#define ASSERT_MADE() ck_assert_msg(make() == CG_SKIP_NONE, "%s", cg_text_string(&log_text))

static struct cg_fatbin_entry ptx_entry(const char *ptx)
{
    return (struct cg_fatbin_entry){.kind = CG_ENTRY_PTX, .target.arch = 80, .payload = cg_bytes_of_string(ptx)};
}

/* A fat binary of `ptx` and a cubin that was assembled from `source`. */
static void use_fatbin(const char *source, const char *ptx)
{
    ck_assert(run_tool((const char *[]){"ptxas", "-arch=sm_80", "-ias", source, "-o", "original.cubin", NULL}));
    struct cg_fatbin_entry cubin = {
        .kind = CG_ENTRY_CUBIN, .target.arch = 80, .payload = cg_map_file("original.cubin")};
    cg_fatbin_write(&fatbin, (struct cg_fatbin_entry[]){cubin, ptx_entry(ptx)}, 2);
    image.code = cg_bytes_of_text(&fatbin);
}

START_TEST(each_kind_of_gpu_gets_its_own_build)
{
    tool_driver_state = (struct tool_driver_state){.archs = {90, 75, 80, 86}, .has_context = true};
    use_fatbin(HEADER STORE("k"), HEADER STORE("k"));
    ASSERT_MADE();
    ck_assert(made.driver_would_compile);
    ck_assert_uint_eq(made.units.count, 2);
    ck_assert_str_ne(made.units.items[0].state_name, made.units.items[1].state_name);
    for (size_t i = 0; i < 2; i++) {
        struct cg_choice choice;
        struct cg_cubin cubin;
        ck_assert_int_eq(cg_choose(cg_bytes_of_text(&made.image), &(struct cg_gpu){.arch = i ? 86 : 90}, &choice), 0);
        ck_assert(cg_cubin_open(&cubin, choice.cubin.payload));
        ck_assert_uint_eq(cubin.arch, i ? 80 : 90);
        ck_assert(cg_cubin_defines(&cubin, made.units.items[i].state_name));
    }
}
END_TEST

START_TEST(no_gpu_gets_checks_unless_all_can)
{
    tool_driver_state.archs[1] = 90;
    use_fatbin(".version 8.0\n.target sm_75\n.address_size 64\n" STORE("k"), HEADER STORE("k"));
    ck_assert_int_eq(make(), CG_SKIP_MIXED_GPUS);
}
END_TEST

START_TEST(a_cached_build_is_the_same_without_the_assembler)
{
    image.code = cg_bytes_of_string(HEADER KERNEL("k", ".loc 1 12 0\nst.u32 [%rd1], 7;") ".file 1 \"k.cu\"\n");
    ASSERT_MADE();
    struct cg_replacement first = made;
    made = (struct cg_replacement){0};
    tool_driver_state.assemblies = 0;
    ASSERT_MADE();
    ck_assert_uint_eq(tool_driver_state.assemblies, 0);
    ck_assert_uint_eq(made.image.length, first.image.length);
    ck_assert_mem_eq(made.image.data, first.image.data, first.image.length);
    const struct cg_unit *unit = &made.units.items[0];
    ck_assert_str_eq(unit->state_name, first.units.items[0].state_name);
    ck_assert(unit->site_count == 1 && unit->sites[0].line == 12 && unit->sites[0].access == CG_ACCESS_WRITE);
    ck_assert_str_eq(unit->files[unit->sites[0].file], "k.cu");
    ck_assert_str_eq(unit->functions[unit->sites[0].function].name, "k");
    cg_replacement_free(&first);
}
END_TEST

START_TEST(a_full_constant_bank_leaves_room_for_our_state)
{
    image.code = cg_bytes_of_string(HEADER ".visible .const .align 4 .b8 table[65536];\n" KERNEL(
        "k", "ld.const.u32 %r1, [table+65532];\nst.u32 [%rd1], %r1;"));
    ASSERT_MADE();
    ck_assert_ptr_nonnull(cg_cubin_find_name(&names, "table"));
}
END_TEST

START_TEST(ptx_newer_than_the_driver_is_tried_as_older)
{
    use_fatbin(HEADER STORE("k"), HEADER_OF("99.9") STORE("k"));
    ASSERT_MADE();
}
END_TEST

START_TEST(ptx_that_lacks_a_kernel_is_not_used)
{
    use_fatbin(HEADER STORE("k") STORE("other"), HEADER STORE("k"));
    ck_assert_int_eq(make(), CG_SKIP_NOT_ASSEMBLED);
    ck_assert_ptr_nonnull(strstr(log_text.data, "other is in the machine code"));
    ck_assert_uint_eq(made.units.count, 0);
}
END_TEST

START_TEST(more_shared_memory_than_the_original_is_refused)
{
    use_fatbin(HEADER STORE("k"),
               HEADER KERNEL("k", ".shared .b32 s[4096];\nld.volatile.shared.u32 %r1, [s];\nst.u32 [%rd1], %r1;")
                   STORE("m"));
    ck_assert_int_eq(make(), CG_SKIP_LAUNCH_LIMITS);
}
END_TEST

/* Each pointer that it follows has bounds to hold. */
static void write_hungry_function(struct cg_text *ptx, int pointers)
{
    cg_text_printf(ptx,
                   HEADER
                   ".visible .func hungry(.param .u64 p) {\n.reg .b64 %%rd<%d>; .reg .b32 %%r1; .reg .pred %%p;\n"
                   "ld.param.u64 %%rd0, [p];\n",
                   pointers + 1);
    for (int i = 1; i <= pointers; i++)
        cg_text_printf(ptx, "ld.volatile.u64 %%rd%d, [%%rd0+%d];\n", i, 8 * i);
    cg_text_add(ptx, "again:\n.pragma \"nounroll\";\n");
    for (int i = 1; i <= pointers; i++)
        cg_text_printf(ptx, "ld.volatile.u32 %%r1, [%%rd%d];\nmad.wide.u32 %%rd%d, %%r1, 4, %%rd%d;\n", i, i, i);
    cg_text_add(ptx, "setp.ne.u32 %p, %r1, 0;\n@%p bra again;\nret;\n}\n");
}

static void use_units(const char *first, const char *second)
{
    static struct cg_text units;
    cg_fatbin_write(&fatbin, NULL, 0);
    cg_fatbin_write(&units, (struct cg_fatbin_entry[]){ptx_entry(first)}, 1);
    cg_fatbin_write(&units, (struct cg_fatbin_entry[]){ptx_entry(second)}, 1);
    image.code = cg_bytes_of_text(&fatbin);
    ck_assert(cg_image_add_units(&image, cg_bytes_of_text(&units)));
}

START_TEST(a_function_in_another_unit_keeps_within_its_callers_registers)
{
    static const char caller[] = HEADER ".extern .func hungry(.param .u64 p);\n" KERNEL(
        "k", "{ .param .u64 a; st.param.u64 [a], %rd1; call hungry, (a); }");
    struct cg_text callee = {0};
    write_hungry_function(&callee, 4);
    use_units(caller, callee.data);
    ASSERT_MADE();
    ck_assert_uint_le(cg_cubin_find_name(&names, "k")->registers, 32);
    ck_assert(!made.units.items[0].functions[0].excluded && made.units.items[1].site_count > 0);
    cg_text_free(&callee);
}
END_TEST

/* The first link is of the original, and the third is without twins. */
static void complain_at_second_and_third_link(void)
{
    if (tool_driver_state.assemblies == 3 || tool_driver_state.assemblies == 5)
        tool_driver_state.link_complaint = "error : Entry function 'k' uses too much shared data";
}

START_TEST(a_kernel_that_the_linker_refuses_is_left_out_alone)
{
    use_units(HEADER STORE("k"), HEADER STORE("k2"));
    tool_driver_state.during_assembly = complain_at_second_and_third_link;
    ASSERT_MADE();
    ck_assert_int_eq(made.units.items[0].functions[0].skip_reason, CG_SKIP_NOT_ASSEMBLED);
    ck_assert(!made.units.items[1].functions[0].excluded && made.units.items[1].site_count > 0);
}
END_TEST

static const struct {
    const char *addition;
    size_t units;
} large_modules[] = {
    {"", 2},
    {"/* .global { */ // .func }\n.file 1 \"a .global { b.cu\"\n.section .debug_str { name: .b8 0 }\n", 2},
    {".entry hidden() { { .reg .b32 a; } ret; }\n", 2},
    {".global .b32 variable;\n", 1},
    {".visible .const .b32 table[2] = {1, 2};\n", 1},
    {".extern .shared .b32 dynamic[];\n", 1},
    {".visible .func function() { ret; }\n", 1},
    {KERNEL("names_another", "mov.u64 %rd1, k1;"), 1},
};

START_TEST(only_a_module_of_independent_kernels_is_split)
{
    struct cg_text ptx = {0};
    cg_text_add(&ptx, HEADER);
    for (int i = 0; i < 128; i++)
        cg_text_printf(&ptx, ".visible .entry k%d(.param .u64 p) { %s ret; }\n", i,
                       i < 2 ? ".reg .b64 a; ld.param.u64 a, [p]; st.u32 [a], 7;" : "");
    cg_text_add(&ptx, large_modules[_i].addition);
    image.code = cg_bytes_of_text(&ptx);
    ASSERT_MADE();
    ck_assert_uint_eq(made.units.count, large_modules[_i].units);
    ck_assert(cg_cubin_find_name(&names, "k0") && cg_cubin_find_name(&names, "k127"));
    ck_assert_int_eq(cg_cubin_find_name(&names, "hidden") != NULL, strstr(ptx.data, "hidden") != NULL);
    cg_text_free(&ptx);
}
END_TEST

START_TEST(a_failure_is_not_repeated)
{
    use_fatbin(HEADER STORE("k") STORE("other"), HEADER STORE("k"));
    ck_assert_int_eq(make(), CG_SKIP_NOT_ASSEMBLED);
    tool_driver_state.assemblies = 0;
    cg_text_free(&log_text);
    ck_assert_int_eq(make(), CG_SKIP_NOT_ASSEMBLED);
    ck_assert_uint_eq(tool_driver_state.assemblies, 0);
    ck_assert_ptr_nonnull(strstr(log_text.data, "other is in the machine code"));
}
END_TEST

#define WALK(next)                                                                                                 \
    HEADER                                                                                                         \
    ".func (.param .b32 sum) walk(.param .u64 node) {\n.reg .b64 %rd<3>; .reg .b32 %r<3>; .reg .pred %p;\n"        \
    "ld.param.u64 %rd1, [node];\nld.u64 %rd2, [%rd1];\nmov.u32 %r1, 0;\n"                                          \
    "setp.eq.u64 %p, %rd2, 0;\n@%p bra done;\n" next "\ndone:\n"                                                   \
    "st.volatile.u32 [%rd1+8], %r1;\nld.volatile.u32 %r2, [%rd1+12];\nst.param.b32 [sum], %r2;\nret;\n}\n" KERNEL( \
        "k", CALL_WALK("%rd1"))
#define CALL_WALK(node) \
    "{ .param .u64 a; .param .b32 r; st.param.u64 [a], " node "; call (r), walk, (a); ld.param.b32 %r1, [r]; }"

START_TEST(only_recursion_asks_for_more_stack)
{
    const char *ptx = _i ? WALK(CALL_WALK("%rd2")) : WALK("");
    use_fatbin(ptx, ptx);
    for (int run = 0; run < 2; run++) {
        ASSERT_MADE();
        ck_assert_int_eq(made.stack_growth >= 200, _i);
    }

    cg_cubin_names whole_program = {0};
    ck_assert(run_tool((const char *[]){"ptxas", "-v", "-arch=sm_90", "-ias", ptx, "-o", "original.cubin", NULL}));
    ck_assert(cg_read_file("tool.log", 1 << 20, &log_text) == 0 &&
              cg_cubin_read_names(cg_map_file("original.cubin"), &whole_program));
    ck_assert_int_eq(cg_stack_growth(&whole_program, &whole_program, log_text.data) >= 200, _i);
    cg_vector_free(&whole_program);
}
END_TEST

START_TEST(the_librarys_form_of_the_report_is_read_too)
{
    static const char report[] = "ptxas info    : Function properties for walk2\n"
                                 "ptxas         .     40 bytes stack frame, 36 bytes spill stores\n";
    ck_assert_uint_gt(cg_stack_growth(&names, &names, report), 0);
}
END_TEST

START_TEST(the_stack_is_raised_once_and_the_program_sees_its_own_limit)
{
    size_t *actual = &tool_driver_state.stack_limit;
    *actual = 1024;
    cg_stack_limit_raise(200);
    cg_stack_limit_raise(300);
    cg_stack_limit_raise(200);
    ck_assert(*actual >= 3072 && *actual < 4096);
    ck_assert_uint_eq(cg_stack_limit_as_asked(*actual), 1024);

    *actual = 8192;
    cg_stack_limit_was_set();
    ck_assert(*actual >= 3 * 8192 && *actual < 4 * 8192);
    ck_assert_uint_eq(cg_stack_limit_as_asked(*actual), 8192);

    cg_modules_forget_context((CUcontext)&tool_driver_state);
    ck_assert_uint_eq(cg_stack_limit_as_asked(*actual), *actual);
}
END_TEST

START_TEST(with_no_context_one_is_borrowed_and_given_back)
{
    tool_driver_state.has_context = false;
    use_units(HEADER STORE("k"), HEADER STORE("k2"));
    ASSERT_MADE();
    ck_assert(!tool_driver_state.has_context && tool_driver_state.retains > 0);
    ck_assert_uint_eq(tool_driver_state.releases, tool_driver_state.retains);
}
END_TEST

START_TEST(a_large_library_is_left_alone_when_it_loads_in_bulk)
{
    use_fatbin(HEADER STORE("k"), HEADER STORE("k"));
    tool_driver_state.eager = true;
    ASSERT_MADE();
    file_size = LARGE_LIBRARY;
    ck_assert_int_eq(make(), CG_SKIP_EAGER_LOADING);
    tool_driver_state.eager = false;
    for (int load = 0; load < 16; load++)
        ASSERT_MADE();
    ck_assert_int_eq(make(), CG_SKIP_EAGER_LOADING);
}
END_TEST

static void wait_for_a_message(void)
{
    for (struct stat status; stat("messages", &status) != 0 || status.st_size == 0;)
        usleep(10000);
}

START_TEST(a_slow_build_is_explained_while_it_runs)
{
    ck_assert(cg_report_configure(&options, &log_text));
    ck_assert_ptr_nonnull(freopen("messages", "w", stderr));
    use_fatbin(HEADER STORE("k"), HEADER STORE("k"));
    tool_driver_state.during_assembly = wait_for_a_message;
    ASSERT_MADE();
    ck_assert_int_eq(cg_read_file("messages", 1 << 20, &log_text), 0);
    ck_assert_ptr_nonnull(strstr(log_text.data, "cudaguard: adding access checks to the module"));
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("replacements");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, each_kind_of_gpu_gets_its_own_build);
    tcase_add_test(tests, no_gpu_gets_checks_unless_all_can);
    tcase_add_test(tests, a_cached_build_is_the_same_without_the_assembler);
    tcase_add_test(tests, a_full_constant_bank_leaves_room_for_our_state);
    tcase_add_test(tests, ptx_newer_than_the_driver_is_tried_as_older);
    tcase_add_test(tests, ptx_that_lacks_a_kernel_is_not_used);
    tcase_add_test(tests, more_shared_memory_than_the_original_is_refused);
    tcase_add_test(tests, a_function_in_another_unit_keeps_within_its_callers_registers);
    tcase_add_test(tests, a_kernel_that_the_linker_refuses_is_left_out_alone);
    tcase_add_loop_test(tests, only_a_module_of_independent_kernels_is_split, 0, CG_COUNT(large_modules));
    tcase_add_test(tests, a_failure_is_not_repeated);
    tcase_add_loop_test(tests, only_recursion_asks_for_more_stack, 0, 2);
    tcase_add_test(tests, the_librarys_form_of_the_report_is_read_too);
    tcase_add_test(tests, the_stack_is_raised_once_and_the_program_sees_its_own_limit);
    tcase_add_test(tests, with_no_context_one_is_borrowed_and_given_back);
    tcase_add_test(tests, a_large_library_is_left_alone_when_it_loads_in_bulk);
    tcase_add_test(tests, a_slow_build_is_explained_while_it_runs);
    Suite *suite = suite_create("modules");
    suite_add_tcase(suite, tests);
    return suite;
}
