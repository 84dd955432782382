/* Tests the lexer, the parser, the opcode table and source lines. */
#include "libguard/instrument/library_paths.h"
#include "libguard/ptx/ir/lines.h"
#include "tests/unit/ptx/fixture.h"

#include <string.h>

static const struct {
    const char *body;
    int64_t offset;
} offsets[] = {
    {"ld.u8 %h0, [%a];", 0},      {"ld.u8 %h0, [ %a + 0x1F ];", 31}, {"ld.u8 %h0, [%a+-4];", -4},
    {"ld.u8 %h0, [%a-010];", -8}, {"ld.u8 %h0, [%a+0b101U];", 5},    {"ld .u8 /* ; */ %h0, // ;\n [%a+1+2];", 3},
};

START_TEST(offsets_are_read_in_every_notation)
{
    ck_assert_int_eq(last_access(planned(offsets[_i].body))->offset, offsets[_i].offset);
}
END_TEST

static const struct {
    const char *body;
    uint32_t accesses;
    enum ptx_space space; /* this field and those below describe the last access */
    uint32_t size, alignment;
} instructions[] = {
    {"ld.global.nc.L2::128B.v4.f32 {%f0, %f1, %f2, %f3}, [%a];", 1, SPACE_GLOBAL, 16, 16},
    {"ldu.global.u16 %h0, [%a];", 1, SPACE_GLOBAL, 2, 2},
    {"st.shared::cta.v2.b64 [%t], {%a, %b};", 1, SPACE_SHARED, 16, 16},
    {"red.global.add.noftz.f16x2 [%a], %n;", 1, SPACE_GLOBAL, 4, 4},
    {"atom.shared::cluster.cas.b64 %d0, [%t], %a, %b;", 1, SPACE_CLUSTER, 8, 8},
    {".pragma \"used_bytes_mask 0xff0\"; ld.v4.f32 {%f0, %f1, %f2, %f3}, [%a];", 1, SPACE_GENERIC, 8, 16},
    {"ld.v4.f32 {%f0, %f1, %f2, %f3}, [%a]; add.f32 %f4, %f0, %f2;", 1, SPACE_GENERIC, 12, 16},
    {"cp.async.ca.shared.global [%t], [%a], 8;", 2, SPACE_GLOBAL, 8, 8},
    {"cp.async.ca.shared.global.L2::cache_hint [%t], [%a], 8, %b;", 2, SPACE_GLOBAL, 8, 8},
    {"cp.async.cg.shared.global [%t], [%a], 16, 12;", 2, SPACE_GLOBAL, 12, 16},
    {"cp.async.cg.shared.global [%t], [%a], 16, %q;", 2, SPACE_GLOBAL, 0, 16},
    {"cp.async.bulk.global.shared::cta.bulk_group [%a], [%t], 512;", 2, SPACE_SHARED, 512, 16},
    {"cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%t], [%a], %n, [%n];", 3, SPACE_CLUSTER, 8, 8},
    {"ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r0, %r1, %r2, %r3}, [%t];", 1, SPACE_SHARED, 16, 16},
    {"stmatrix.sync.aligned.m8n8.x1.shared.b16 [%t], {%n};", 1, SPACE_SHARED, 0, 16},
    {"wmma.load.a.sync.aligned.row.m32n8k16.global.f16 {%r0, %r1}, [%a], 24;", 1, SPACE_GLOBAL, 2 * (31 * 24 + 16), 2},
    {"wmma.load.b.sync.aligned.col.m32n8k16.f16 {%r0, %r1}, [%a];", 1, SPACE_GENERIC, 2 * 8 * 16, 2},
    {"wmma.store.d.sync.aligned.row.m16n16k16.f32 [%a], {%f0, %f1}, %n;", 1, SPACE_GENERIC, 0, 4},
    {"mbarrier.arrive.shared.b64 _, [%t];", 1, SPACE_SHARED, 8, 8},
};

START_TEST(each_instruction_has_its_size)
{
    const struct ptx_checks *checks = planned(instructions[_i].body);
    ck_assert_uint_eq(checks->accesses.count, instructions[_i].accesses);
    ck_assert_int_eq(last_access(checks)->space, instructions[_i].space);
    ck_assert_uint_eq(last_access(checks)->size, instructions[_i].size);
    ck_assert_uint_eq(last_access(checks)->alignment, instructions[_i].alignment);
}
END_TEST

#define WGMMA "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0, %f1, %f2, %f3}, "

/* Each family of instructions in the PTX manual that names memory, other than those in the table above. */
static const struct {
    const char *body;
    uint32_t checked, unchecked;
} counts[] = {
    {"multimem.ld_reduce.add.u32 %r0, [%a]; multimem.st.u32 [%a], %n; multimem.red.add.u32 [%a], %n;", 3, 0},
    {"st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%t], %n, [%n];", 2, 0},
    {"red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%t], %n, [%n];", 2, 0},
    {"st.bulk.shared::cta [%t], %a, 0; discard.global.L2 [%a], 128;", 2, 0},
    {"cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%a], [%t], 64;", 2, 0},
    {"cp.async.mbarrier.arrive.shared.b64 [%t]; tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [%a];", 2, 0},
    {"tensormap.replace.tile.global_address.global.b1024.b64 [%a], %b;", 1, 0},
    {"tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%a], [%t], 128;", 2, 0},
    {"clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.b128 [%a], [%b];", 2, 0},
    {"tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%t], 32;", 1, 0},
    {WGMMA "%a, %b, 1, 1, 1, 0, 0;", 2, 0},
    {WGMMA "{%n, %n, %n, %n}, %b, 1, 1, 1, 0;", 1, 0},
    {"alloca.u64 %d0, %a, 16; st.local.u32 [%d0], 0;", 1, 0},

    {"wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16 {%f0, %f1, %f2, %f3}, %a, %b, %n, 0, 1, 1, 1, 0, 0;", 0, 1},
    {"cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%t], [%a, {%n}], [%n];", 0, 1},
    {"cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%a, {%n}], [%t];", 0, 1},
    {"multimem.cp.async.bulk.global.shared::cta.bulk_group [%a], [%t], 64;", 0, 1},
    {"tcgen05.mma.cta_group::1.kind::f16 [%t], %a, %b, %n, %q; tcgen05.cp.cta_group::1.128x256b [%t], %a;", 0, 2},
    {"tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%t]; tcgen05.st.sync.aligned.32x32b.x1.b32 [%t], {%n};", 0, 2},
    {"tex.1d.v4.f32.s32 {%f0, %f1, %f2, %f3}, [%a, {%n}]; suld.b.1d.b32.trap {%r0}, [%a, {%n}];", 1, 1},
    {"tld4.r.2d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [%a, {%f0, %f1}];", 1, 0},
    {"sust.b.1d.b32.trap [%a, {%n}], {%n}; sured.b.add.1d.u32.trap [%a, {%n}], %n;", 0, 2},
    {"novel.add %r0, %n; novel.load %r1, [%a]; novel.store [%a], [%b];", 0, 2},
    {"st.novel.u32 [%a], %n, [%b];", 1, 1},
    {"ld.novel %r0, [%a]; ld.const.u32 %r2, table[3];", 0, 2},
    {"ld.local.u32 %r0, [%a]; ld.const.u32 %r1, [%t];", 0, 2},
    {"mov.u64 %d0, a; add.s64 %d0, %d0, %b; ld.param.u32 %r0, [%d0];", 0, 1},

    {"mov.u64 %d0, a; ld.param.u32 %r0, [%d0+4];", 0, 0},
    {"prefetch.global.L2 [%a]; prefetchu.L1 [%a]; cp.async.bulk.prefetch.L2.global [%a], 16;", 0, 0},
    {"applypriority.global.L2::evict_normal [%a], 128; createpolicy.range.L2::evict_last.b64 %d0, [%a], 8, 8;", 0, 0},
    {"fence.proxy.tensormap::generic.acquire.gpu [%a], 128; txq.width.b32 %r0, [%a]; suq.width.b32 %r0, [%a];", 0, 0},
};

START_TEST(an_access_is_checked_or_counted_as_unchecked)
{
    const struct ptx_checks *checks = planned(counts[_i].body);
    ck_assert_uint_eq(checks->checked_count, counts[_i].checked);
    ck_assert_uint_eq(checks->unchecked_count, counts[_i].unchecked);
}
END_TEST

#define EIGHT "{%f0, %f1, %f2, %f3, %f4, %f5, %f6, %f7}"
#define NO_MASK ".pragma \"used_bytes_mask 0\"; "

static const struct {
    const char *body;
    uint32_t unused_bytes, size;
} wide_vectors[] = {
    {"ld.global.v8.f32 " EIGHT ", [%a]; add.f32 %f8, %f0, %f6;", 0, 32},
    {NO_MASK "ld.global.v8.f32 " EIGHT ", [%a]; add.f32 %f8, %f0, %f6;", 0, 25},
    {NO_MASK "ld.global.v4.b64 {%d0, %d1, %d2, %d3}, [%a]; add.s64 %d4, %d1, %d3;", 8, 17},
    {".pragma \"used_bytes_mask 0xfffffff\"; ld.global.v8.f32 " EIGHT ", [%a];", 0, 28},
    {"ld.global.v8.f32 {%f0, %f1, %f2, %f3, %f4, %f5, _, _}, [%a];", 0, 24},
    {"st.global.v8.b32 [%a], {%n, %n, %n, %n, %n, %n, %n, _};", 0, 28},
    {"st.global.v4.b64 [%a], {_, %b, _, %b};", 8, 24},
};

START_TEST(only_the_used_part_of_a_32_byte_vector_is_checked)
{
    const struct ptx_access *access =
        last_access(planned_for(".version 9.0\n.target sm_100\n.address_size 64\n", wide_vectors[_i].body));
    ck_assert_uint_eq(access->unused_bytes, wide_vectors[_i].unused_bytes);
    ck_assert_uint_eq(access->size, wide_vectors[_i].size);
    ck_assert_uint_eq(access->alignment, 32);
}
END_TEST

START_TEST(an_inner_declaration_hides_an_outer_one_until_its_scope_ends)
{
    const struct ptx_checks *checks =
        planned("mov.u64 %d1, table; { .reg .b64 %d<2>; mov.u64 %d1, %a; ld.u8 %h0, [%d1]; } ld.const.u8 %h0, [%d1];");
    ck_assert_int_eq(checks->accesses.items[0].origin.kind, ORIGIN_VALUE);
    ck_assert_int_eq(checks->accesses.items[1].origin.kind, ORIGIN_SYMBOL);
}
END_TEST

static const struct {
    const char *body, *message;
} mistakes[] = {
    {"bra NOWHERE;", "no known target"},
    {"{ INNER: ret; } bra INNER;", "no known target"},
    {"@%n ret;", "predicate register"},
    {"ld.u32 %r0, %a];", "closes nothing"},
    {".novel 3;", "not known"},
    {"/* ret;", "never ends"},
    {".pragma \"nounroll;", "never ends"},
    {"ret; \x01", "byte 0x01"},
};

START_TEST(bad_text_is_refused_with_its_line_and_cause)
{
    struct cg_unit unit;
    struct cg_ptx_error error;
    const char *text = kernel_with(mistakes[_i].body);
    ck_assert(!cg_ptx_rewrite(text, strlen(text), &usual_settings, &unit, &error));
    ck_assert_msg(strstr(error.message, mistakes[_i].message), "%s", error.message);
    ck_assert_uint_eq(error.line, occurrences(kernel_with(""), "\n") - 2);
    ck_assert_ptr_null(unit.text.data);
}
END_TEST

START_TEST(a_module_without_functions_needs_no_address_size)
{
    const char *text = ".version 8.3\n.target sm_90\n.global .u32 counter;\n";
    struct cg_unit unit = rewritten(text, &(struct cg_ptx_settings){.arch = 90, .newest_isa = 90});
    ck_assert_str_eq(unit.text.data, text);
    cg_unit_free(&unit);
}
END_TEST

START_TEST(text_cut_off_anywhere_is_refused_or_has_nothing_to_check)
{
    const struct cg_ptx_settings settings = {.provenance = true, .arch = 90, .newest_isa = 90};
    const char *text = kernel_with("st.u8 [%a], 0;");
    for (size_t length = 0; text + length <= strrchr(text, '}'); length++) {
        struct cg_unit unit;
        struct cg_ptx_error error = {0};
        if (cg_ptx_rewrite(text, length, &settings, &unit, &error))
            ck_assert_uint_eq(unit.text.length, length);
        else
            ck_assert(error.message[0]);
        cg_unit_free(&unit);
    }
}
END_TEST

START_TEST(a_site_has_the_innermost_line_that_the_user_wrote)
{
    struct cg_text text = {0};
    cg_text_add(&text, kernel_with(".loc 1 10 1\n.loc 1 20 1, function_name f, inlined_at 1 10 1\n"
                                   ".loc 7 30 1, function_name g+4, inlined_at 1 20 1\n"
                                   ".loc 7 40 1, function_name h, inlined_at 7 30 1\nst.u8 [%a], 0;\n"
                                   ".loc 7 50 1\nst.u8 [%b], 0;"));
    cg_text_add(&text, ".file 7 \"/usr/include/library.h\"\n.file 1 \"/home\" \"caf\\303\\251.cuh\", 0, 0\n");
    struct cg_unit unit = rewritten(text.data, &usual_settings);
    ck_assert_str_eq(unit.files[unit.sites[0].file], "/home/café.cuh");
    ck_assert_uint_eq(unit.sites[0].line, 20);
    ck_assert_uint_eq(unit.sites[1].line, 50);
    cg_unit_free(&unit);
    cg_text_free(&text);
}
END_TEST

START_TEST(library_headers_are_told_from_the_users_files)
{
    ck_assert(cg_is_library_path("/usr/local/cuda/bin/../targets/x86_64-linux/include/cccl/cub/block/block_load.cuh"));
    ck_assert(cg_is_library_path("/opt/nvshmem/include/device/nvshmem_defines.h"));
    ck_assert(cg_is_library_path("/venv/lib/python3.12/site-packages/triton/language/standard.py"));
    ck_assert(cg_is_library_path("/opt/kokkos/include/Cuda/Kokkos_Cuda_Parallel_Range.hpp"));
    ck_assert(cg_is_library_path("/opt/kokkos/include/desul/atomics/Fetch_Op_CUDA.hpp"));
    ck_assert(cg_is_library_path("/opt/kokkos/include/experimental/__p0009_bits/mdspan.hpp"));
    ck_assert(cg_is_library_path("../lib/kokkos/core/src/Cuda/Kokkos_CudaSpace.cpp"));
    ck_assert(cg_is_library_path("/opt/raja/include/RAJA/policy/cuda/forall.hpp"));
    ck_assert(!cg_is_library_path("/home/me/Kokkos_course/solver.hpp"));
    ck_assert(!cg_is_library_path("/home/me/app/src/KOKKOS/pair_kokkos.cpp"));
    ck_assert(!cg_is_library_path("/home/me/RAJA/examples/stencil.cpp"));
    ck_assert(!cg_is_library_path("/home/me/nvshmem/include/ring.cu"));
    ck_assert(!cg_is_library_path("/home/me/project/include/kernels.cuh"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ptx parsing");
    TCase *tests = add_case(suite);
    tcase_add_loop_test(tests, offsets_are_read_in_every_notation, 0, CG_COUNT(offsets));
    tcase_add_loop_test(tests, each_instruction_has_its_size, 0, CG_COUNT(instructions));
    tcase_add_loop_test(tests, an_access_is_checked_or_counted_as_unchecked, 0, CG_COUNT(counts));
    tcase_add_loop_test(tests, only_the_used_part_of_a_32_byte_vector_is_checked, 0, CG_COUNT(wide_vectors));
    tcase_add_test(tests, an_inner_declaration_hides_an_outer_one_until_its_scope_ends);
    tcase_add_loop_test(tests, bad_text_is_refused_with_its_line_and_cause, 0, CG_COUNT(mistakes));
    tcase_add_test(tests, a_module_without_functions_needs_no_address_size);
    tcase_add_test(tests, text_cut_off_anywhere_is_refused_or_has_nothing_to_check);
    tcase_add_test(tests, a_site_has_the_innermost_line_that_the_user_wrote);
    tcase_add_test(tests, library_headers_are_told_from_the_users_files);
    return suite;
}
