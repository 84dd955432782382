/* What findings and summaries look like, as text and as JSON. */
#include "libguard/report/short_name.h"
#include "tests/unit/report/fixture.h"

#include <stdlib.h>

START_TEST(the_whole_report)
{
    start("");
    report(over_read());
    ck_assert_int_eq(finish(), 86);
    ck_assert_str_eq(
        contents("stderr"),
        "cudaguard: out-of-bounds read of 4 bytes in kernel add_next(int, float const*, float const*, float*)\n"
        "  at saxpy.cu:8, by thread (511,0,0) of block (2047,0,0)\n"
        "      out[i] = x[i] + y[i + 1];\n"
        "  0 bytes past the end of a 4194304-byte buffer (index 1048576; the last valid one is 1048575)\n"
        "      [0x7f59c0800000 ...................... 0x7f59c0c00000)^^^^\n"
        "  buffer allocated at main (saxpy.cu:14)\n"
        "  kernel launched at main (saxpy.cu:15)\n"
        "cudaguard: 1 error. 1 of 1 launches had access checks; 3 buffers were guarded.\n");
    const char *json = contents("json");
    assert_holds(
        json, "\"id\":1,\"severity\":\"error\",\"kind\":\"out-of-bounds\",\"detector\":\"access\",\"access\":\"read\"");
    assert_holds(
        json,
        "\"line\":8,\"size\":4,\"offset\":4194304,\"address\":\"0x7f59c0c00000\",\"device\":0,\"block\":[2047,0,0]");
    assert_holds(json,
                 "\"errors\":1,\"warnings\":0,\"suppressed\":0,\"counts\":[{\"id\":1,\"count\":1}],\"launches\":1");
    assert_lacks(json, "\"rank\"");
}

START_TEST(a_host_call_takes_its_line_from_the_stack)
{
    start("");
    report(long_copy());
    ck_assert_str_eq(contents("stderr"), "cudaguard: out-of-bounds read of 28 bytes in cuMemcpyDtoH\n"
                                         "  at saxpy.cu:3\n"
                                         "      cudaMemcpy(to, y, 28);\n"
                                         "  starts at the beginning of a 20-byte buffer and ends 8 bytes past its end\n"
                                         "      [0x1000 ^^^^^^^^^^^^^^^^^^^^^^ 0x1014)^^^^^^^^\n"
                                         "  buffer allocated at main (saxpy.cu:14)\n"
                                         "  call made at fetch(float*) (saxpy.cu:3)\n"
                                         "      called from main (saxpy.cu:16)\n");
}

static const struct {
    int64_t offset;
    uint64_t size;
    const char *text;
} positions[] = {
    {-4, 4,
     "  4 bytes before the start of an 88-byte buffer (index -1)\n      ^^^^[0x1000 ...................... 0x1058)\n"},
    {-3, 1, "  3 bytes before the start of an 88-byte buffer (index -3)\n      ^--[0x1000 ."},
    {-2, 4, "  starts 2 bytes before the start of an 88-byte buffer\n      ^^[0x1000 ^....."},
    {80, 16,
     "  starts 80 bytes into an 88-byte buffer and ends 8 bytes past its end\n      [0x1000 ....................^^ "
     "0x1058)^^^^^^^^\n"},
    {89, 2, "  1 byte past the end of an 88-byte buffer\n      [0x1000 ...................... 0x1058)-^^\n"},
    {888, 8,
     "  800 bytes past the end of an 88-byte buffer (index 111; the last valid one is 10)\n      [0x1000 "
     "...................... 0x1058)--- // ---^^^^^^^^\n"},
    {44, 4, "  44 bytes into an 88-byte buffer (index 11)\n      [0x1000 ...........^.......... 0x1058)\n"},
    {INT64_MIN, 1, "  9223372036854775808 bytes before the start"},
};

START_TEST(where_the_access_fell)
{
    start("");
    struct cg_finding finding = over_read();
    finding.allocation.address = 0x1000;
    finding.allocation.size = 88;
    finding.address = 0x1000 + (uint64_t)positions[_i].offset;
    finding.size = positions[_i].size;
    report(finding);
    assert_holds(contents("stderr"), positions[_i].text);
    ck_assert_int_eq(cg_report_get_finding(0)->offset, positions[_i].offset);
    ck_assert(!strstr(contents("json"), "\"offset\":-") == (positions[_i].offset >= 0));
}

START_TEST(arrays_are_named)
{
    start("");
    struct cg_finding finding = over_read();
    finding.space = CG_SPACE_SHARED;
    finding.allocation = (struct cg_buffer){.known = true, .address = 0x400, .size = 256, .name = "_ZZ1kvE4tile"};
    finding.landed_in = (struct cg_buffer){.known = true, .address = 0x500, .size = 16, .name = "sums"};
    finding.address = 0x504;
    report(finding);
    assert_holds(contents("stderr"), "4 bytes past the end of a 256-byte shared array 'k()::tile'");
    assert_holds(contents("stderr"), "it landed 4 bytes into a 16-byte shared array 'sums'\n");
}

START_TEST(suspects_show_their_pointers)
{
    start("");
    struct cg_pointer_argument arguments[] = {{0, 0x1008, {true, true, 0x1000, 20, NULL, ALLOCATION_STACK, COPY_STACK}},
                                              {2, 0, {0}}};
    struct cg_suspect suspects[] = {{"_Z1kPf", LAUNCH_STACK, true, arguments, 2, false},
                                    {"sgemm", 0, false, NULL, 0, false}};
    report((struct cg_finding){.kind = CG_KIND_FAULT,
                               .detector = CG_DETECTOR_DEVICE,
                               .device = 1,
                               .api = "cuCtxSynchronize",
                               .suspects = suspects,
                               .suspect_count = 2,
                               .note = "verify=launch would name one."});
    ck_assert_str_eq(
        contents("stderr"),
        "cudaguard: device fault, noticed by cuCtxSynchronize, on device 1\n"
        "  suspect: kernel k(float*), in a graph\n"
        "      launched at main (saxpy.cu:15)\n"
        "      parameter 0 = 0x1008: 8 bytes into a freed 20-byte buffer, freed at fetch(float*) (saxpy.cu:3)\n"
        "      parameter 2 = 0x0: null\n"
        "  suspect: kernel sgemm\n"
        "  verify=launch would name one.\n");
}

START_TEST(missing_lines_bring_one_hint)
{
    start("");
    struct cg_finding finding = over_read();
    finding.file = NULL;
    finding.stack = STACK_WITHOUT_LINES;
    for (finding.site = 0; finding.site < 2; finding.site++)
        report(finding);
    ck_assert_uint_eq(occurrences(contents("stderr"), "kernel launched at main (saxpy+0x8d9a)"), 2);
    ck_assert_uint_eq(occurrences(contents("stderr"), "-g -lineinfo"), 1);
}

START_TEST(stacks_are_trimmed_unless_verbose)
{
    start(_i ? "verbosity=2" : "");
    struct cg_finding finding = over_read();
    finding.stack = DEEP_STACK;
    report(finding);
    assert_holds(contents("stderr"),
                 _i ? "launched at cudaMalloc (libcudart.so.13+0x10)" : "launched at a (saxpy.cu:1)");
    assert_holds(contents("stderr"), _i ? "called from g" : "f (saxpy.cu:6)\n      and 1 more");
}

START_TEST(the_programs_text_stays_text)
{
    start("");
    struct cg_finding finding = over_read();
    finding.allocation.name = "a\"b\\\n\033[2J\xff\xc3\xa9\xed\xa0\x80";
    report(finding);
    assert_holds(contents("stderr"), "'a\"b\\ ?[2J?\xc3\xa9?"
                                     "?"
                                     "?'");
    assert_holds(contents("json"), "\"a\\\"b\\\\\\n\\u001b[2J\xef\xbf\xbd\xc3\xa9\xef\xbf\xbd");
}

START_TEST(colour_and_rank)
{
    setenv("RANK", "3", 1);
    start("color=always");
    report(over_read());
    cg_notice(1, "shown %d", 1);
    cg_notice(2, "hidden");
    assert_holds(contents("stderr"), "cudaguard: [rank 3] \033[1;31mout-of-bounds read");
    assert_holds(contents("stderr"), "\ncudaguard: [rank 3] shown 1\n");
    assert_lacks(contents("stderr"), "hidden");
    ck_assert_uint_eq(occurrences(contents("json"), "\"rank\":3"), 2);
    assert_lacks(cg_report_get_finding(0)->text, "\033");
}

START_TEST(the_summary_says_what_was_not_checked)
{
    start("require=access");
    struct cg_unchecked_kernel unchecked[] = {{"_Z1av", "no-ptx", "add -lineinfo", 1, false, 0},
                                              {"mine", "excluded", NULL, 4, true, 0},
                                              {"sgemm", "no-ptx", "add -lineinfo", 2, false, 0}};
    const char *pools[] = {"RMM"};
    struct cg_coverage coverage = {.launches = 8,
                                   .launches_checked = 1,
                                   .buffers_guarded = 1,
                                   .buffers_unguarded = 2,
                                   .unchecked_instructions = 5,
                                   .unchecked = unchecked,
                                   .unchecked_count = 3,
                                   .opaque_pools = pools,
                                   .opaque_pool_count = 1};
    ck_assert_int_eq(cg_report_finish(&coverage, 0), 86);
    ck_assert_str_eq(contents("stderr"),
                     "cudaguard: 0 errors. 1 of 8 launches had access checks; 1 buffer was guarded, and 2 not.\n"
                     "  4 launches had no access checks (excluded)\n"
                     "      mine: 4 launches\n"
                     "  3 launches had no access checks (no-ptx): add -lineinfo\n"
                     "      sgemm: 2 launches\n"
                     "      a(): 1 launch\n"
                     "  The checked kernels hold 5 memory instructions that could not be checked.\n"
                     "  Checked only as a whole pool: RMM\n"
                     "cudaguard: the run fails require=access: 3 launches had no access checks.\n");
    assert_holds(contents("json"), "{\"kernel\":\"a()\",\"mangled\":\"_Z1av\",\"reason\":\"no-ptx\"");
}

START_TEST(a_clean_quiet_run_prints_nothing)
{
    start("verbosity=0:require=access");
    ck_assert_int_eq(finish(), 0);
    ck_assert_str_eq(contents("stderr"), "");
    assert_holds(contents("json"), "\"options\":{\"require\":\"access\",\"json_file\":\"json\",\"verbosity\":\"0\"}");
}

static const struct {
    size_t room;
    const char *name, *shortened;
} long_names[] = {
    {99,
     "void cub::CUB_300001_SM_900::each<cub::hub<a::b<int> >::policy, long, ns::op<ns::ptr<float> > >(long, ns::op)",
     "cub::each<policy, long, op<ptr<float>>>(...)"},
    {20, "void each<ns::op<ns::ptr<float> >, int>(int)", "each<...>(...)"},
    {24, "void each<ns::op<ns::ptr<float> >, int>(int)", "each<op<...>, int>(...)"},
    {99, "void (anonymous namespace)::k<f(a::b&)::{lambda(int)#2}, (anonymous namespace)::x const*>()",
     "(anonymous namespace)::k<{lambda(int)#2}, x const*>()"},
    {99, "a::b<c::d>::operator()(int) const", "a::b<d>::operator()(...) const"},
    {99, "k>>)<a<<<<<(", "k>>)<a<<<...>"},
};

START_TEST(long_names_keep_what_fits)
{
    struct cg_text text = {0};
    cg_add_short_name(&text, long_names[_i].name, long_names[_i].room);
    ck_assert_str_eq(text.data, long_names[_i].shortened);
    cg_text_free(&text);
}

void add_text_tests(TCase *cases)
{
    tcase_add_loop_test(cases, long_names_keep_what_fits, 0, CG_COUNT(long_names));
    tcase_add_test(cases, the_whole_report);
    tcase_add_test(cases, a_host_call_takes_its_line_from_the_stack);
    tcase_add_loop_test(cases, where_the_access_fell, 0, CG_COUNT(positions));
    tcase_add_test(cases, arrays_are_named);
    tcase_add_test(cases, suspects_show_their_pointers);
    tcase_add_test(cases, missing_lines_bring_one_hint);
    tcase_add_loop_test(cases, stacks_are_trimmed_unless_verbose, 0, 2);
    tcase_add_test(cases, the_programs_text_stays_text);
    tcase_add_test(cases, colour_and_rank);
    tcase_add_test(cases, the_summary_says_what_was_not_checked);
    tcase_add_test(cases, a_clean_quiet_run_prints_nothing);
}
