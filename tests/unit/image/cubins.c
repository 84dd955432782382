/* What a cubin says about its kernels, its options and its PTX. */
#include "libguard/image/embedded_ptx.h"
#include "tests/unit/image/fixtures.h"

#include <cuda.h>
#include <stdio.h>

static struct cg_cubin open_fixture(const char *name)
{
    struct cg_cubin cubin;
    ck_assert(cg_cubin_open(&cubin, fixture(name)));
    return cubin;
}

START_TEST(a_cubin_names_its_architecture_and_its_source)
{
    ck_assert_uint_eq(open_fixture("from_older.cubin").arch, 90);
    ck_assert_uint_eq(open_fixture("from_older.cubin").source_arch, 80);
    ck_assert_uint_eq(open_fixture("lines.cubin").source_arch, 90);
    ck_assert(!cg_cubin_open(&(struct cg_cubin){0}, fixture("linked.so")));
}
END_TEST

START_TEST(the_older_header_has_both_architectures_in_its_flags)
{
    Elf64_Ehdr header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT, 0x33, 7},
                         .e_machine = EM_CUDA,
                         .e_flags = 0x500556};
    struct cg_cubin cubin;
    ck_assert(cg_cubin_open(&cubin, (struct cg_bytes){(const uint8_t *)&header, sizeof header}));
    ck_assert_uint_eq(cubin.arch, 86);
    ck_assert_uint_eq(cubin.source_arch, 80);
}
END_TEST

START_TEST(kernels_come_with_their_limits)
{
    cg_cubin_names names = {0};
    ck_assert(cg_cubin_read_names(fixture("lines.cubin"), &names));
    const struct cg_cubin_name *gather = cg_cubin_find_name(&names, "gather"),
                               *idle = cg_cubin_find_name(&names, "idle");
    ck_assert(gather && gather->kind == CG_NAME_KERNEL && idle && !cg_cubin_find_name(&names, "next_of"));
    ck_assert(idle->registers > 0 && gather->registers > idle->registers);
    ck_assert_uint_eq(gather->shared_size % 1024, 64 * sizeof(float));
    ck_assert_uint_eq(cg_max_threads(gather), 256);
    ck_assert_uint_eq(cg_max_threads(idle), 1024);
    cg_vector_free(&names);
}
END_TEST

static const struct {
    unsigned registers, threads;
} limits[] = {{64, 1024}, {72, 896}, {80, 768}, {96, 640}, {128, 512}, {168, 384}, {255, 256}};

START_TEST(registers_limit_the_block)
{
    ck_assert_uint_eq(cg_max_threads(&(struct cg_cubin_name){.registers = limits[_i].registers}), limits[_i].threads);
    ck_assert_uint_eq(cg_max_registers(limits[_i].threads), limits[_i].registers);
    if (_i > 0)
        ck_assert_uint_lt(cg_max_threads(&(struct cg_cubin_name){.registers = limits[_i - 1].registers + 1}),
                          limits[_i - 1].threads);
}
END_TEST

static const struct {
    const char *given, *kept;
} command_lines[] = {
    {"-maxrregcount 40 -lineinfo  -arch sm_90 -m 64 -fmad false ",
     "--maxrregcount=40 --generate-line-info --fmad=false "},
    {"--compile-only  --fmad false -maxrregcount=40", "--compile-only --fmad=false --maxrregcount=40 "},
    {"a.ptx -no-bb-merge -g -o a.cubin -v", "--dont-merge-basicblocks --device-debug "},
    {"-O3 -Xptxas=-dlcm=cg -O 1", "--def-load-cache=cg --opt-level=1 "},
    {"--options-file /etc/passwd -maxrregcount", "--maxrregcount "},
};

START_TEST(options_get_one_spelling)
{
    struct cg_ptxas_options options = {0};
    cg_ptxas_options_add(&options, cg_bytes_of_string(command_lines[_i].given));
    ck_assert_str_eq(options.text, command_lines[_i].kept);
}
END_TEST

START_TEST(a_cubin_records_its_options)
{
    struct cg_cubin cubin = open_fixture("lines.cubin");
    struct cg_ptxas_options options = {0};
    cg_cubin_options(&cubin, 0, &options);
    ck_assert_str_eq(options.text, CUDA_VERSION >= 13000 ? "--generate-line-info --fmad=false " : "");
}
END_TEST

/* The last .loc before the first instruction that has `text` in it, with its file's number left out. */
static const char *location_of(const char *ptx, const char *text)
{
    static char found[64];
    const char *at = strstr(ptx, text);
    ck_assert_msg(at, "no %s", text);
    while (at > ptx && strncmp(at, ".loc ", 5) != 0)
        at--;
    char *end;
    unsigned long line = strtoul(strchr(at + 5, ' '), &end, 10);
    const char *caller = *(end + 2) == ',' ? strchr(strstr(end, "inlined_at ") + 11, ' ') : " 0";
    snprintf(found, sizeof found, "%lu from %lu", line, strtoul(caller, NULL, 10));
    return found;
}

START_TEST(embedded_ptx_gets_its_source_lines_back)
{
    struct cg_cubin cubin = open_fixture("lines.cubin");
    cg_texts units = {0};
    ck_assert_int_eq(cg_embedded_ptx(&cubin, &units), CG_SKIP_NONE);
    ck_assert_uint_eq(units.count, 1);
    const char *ptx = units.items[0].data;
    ck_assert_str_eq(location_of(ptx, "+36]"), "18 from 0");
    ck_assert_str_eq(location_of(ptx, "+4]"), "6 from 20");
    ck_assert_str_eq(location_of(ptx, "st.global"), "20 from 0");
    ck_assert_ptr_nonnull(strstr(location_of(ptx, "atom.global"), " from 21"));
    ck_assert_ptr_nonnull(strstr(ptx, "/tests/unit/image/sample.cu\"\n"));
    cg_texts_free(&units);
}
END_TEST

START_TEST(a_cubin_without_line_tables_has_no_ptx)
{
    struct cg_cubin cubin = open_fixture("from_older.cubin");
    cg_texts units = {0};
    ck_assert_int_eq(cg_embedded_ptx(&cubin, &units), CG_SKIP_NO_PTX);
    cg_texts_free(&units);
}
END_TEST

START_TEST(damaged_line_tables_cost_only_the_lines)
{
    struct cg_text copy = {0};
    cg_write_bytes(&copy, fixture("lines.cubin"));
    struct cg_cubin cubin;
    ck_assert(cg_cubin_open(&cubin, cg_bytes_of_text(&copy)));
    Elf64_Shdr table = cg_elf_find_section(&cubin.elf, _i ? ".debug_line" : ".nv_debug_line_sass").header;
    for (size_t at = table.sh_offset; at < table.sh_offset + table.sh_size; at++) {
        copy.data[at] = (char)~copy.data[at];
        cg_texts units = {0};
        ck_assert_int_eq(cg_embedded_ptx(&cubin, &units), CG_SKIP_NONE);
        ck_assert_ptr_nonnull(strstr(units.items[0].data, "atom.global"));
        cg_texts_free(&units);
        copy.data[at] = (char)~copy.data[at];
    }
    cg_text_free(&copy);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("cubins");
    tcase_add_test(tests, a_cubin_names_its_architecture_and_its_source);
    tcase_add_test(tests, the_older_header_has_both_architectures_in_its_flags);
    tcase_add_test(tests, kernels_come_with_their_limits);
    tcase_add_loop_test(tests, registers_limit_the_block, 0, CG_COUNT(limits));
    tcase_add_loop_test(tests, options_get_one_spelling, 0, CG_COUNT(command_lines));
    tcase_add_test(tests, a_cubin_records_its_options);
    tcase_add_test(tests, embedded_ptx_gets_its_source_lines_back);
    tcase_add_test(tests, a_cubin_without_line_tables_has_no_ptx);
    tcase_add_loop_test(tests, damaged_line_tables_cost_only_the_lines, 0, 2);
    Suite *suite = suite_create("image");
    suite_add_tcase(suite, tests);
    return suite;
}
