/* Tests which kernels get a twin, what the twin asks the host for, and the host's answer. */
#include "libguard/stack/demangle.h"
#include "tests/unit/ptx/fixture.h"

#include <stdlib.h>
#include <string.h>

static struct cg_unit with_twins(const char *text)
{
    struct cg_ptx_settings settings = usual_settings;
    settings.twins = true;
    return rewritten(text, &settings);
}

static const struct cg_function *kernel_of(const struct cg_unit *unit)
{
    const struct cg_function *function = unit->functions;
    while (!function->is_kernel)
        function++;
    return function;
}

static const struct {
    const char *body;
    unsigned limits;
    struct cg_indexed_span span;
} indexed[] = {
    {"st.u32 [%a+8], 0;", 1, {4, 8, 11, 0, CG_INDEX_NONE, 4, 0}},
    {"mad.wide.s32 %d0, %n, 8, %a; st.u32 [%d0-2], 0; st.u32 [%d0+6], 0;", 1, {8, -2, 9, 0, CG_INDEX_SIGNED, 4, 2}},
    {"mul.wide.u32 %d0, %n, 2; cvta.to.global.u64 %d1, %a; add.s64 %d2, %d0, %d1; st.u16 [%d2], 0;",
     1,
     {2, 0, 1, 0, CG_INDEX_UNSIGNED, 2, 0}},
    {"cvt.s64.s32 %d0, %n; shl.b64 %d1, %d0, 3; add.s64 %d2, %a, %d1; st.u8 [%d2], 0;",
     1,
     {8, 0, 0, 0, CG_INDEX_SIGNED, 1, 0}},
    {"cvt.u64.u32 %d0, %n; add.s64 %d1, %a, %d0; st.u8 [%d1], 0;", 1, {1, 0, 0, 0, CG_INDEX_UNSIGNED, 1, 0}},
    {"mad.wide.s32 %d0, %n, 2, %a; st.u32 [%d0], 0;", 0, {0}},
    {"mad.wide.s32 %d0, %n, -4, %a; st.u32 [%d0], 0;", 0, {0}},
    {"mad.wide.s32 %d0, %n, %t, %a; st.u8 [%d0], 0;", 0, {0}},
    {"shl.b64 %d0, %b, 2; add.s64 %d1, %a, %d0; st.u32 [%d1], 0;", 0, {0}},
    {"mad.wide.s32 %d0, %n, 4, %a; mad.wide.s32 %d1, %t, 4, %d0; st.u32 [%d1], 0;", 0, {0}},
};

START_TEST(an_index_is_tested_only_where_it_alone_decides)
{
    struct cg_unit unit = with_twins(kernel_with(indexed[_i].body));
    const struct cg_twin *twin = kernel_of(&unit)->twin;
    ck_assert_uint_eq(twin->root_count, 1);
    ck_assert_uint_eq(twin->limit_count, indexed[_i].limits);
    ck_assert_mem_eq(twin->limits, &indexed[_i].span, sizeof *twin->limits);
    ck_assert_uint_eq(unit.site_count, kernel_of(&unit)->checked_accesses);
    cg_unit_free(&unit);
}
END_TEST

#define KERNEL(parameters, body) HEADER ".entry k(" parameters ") { .reg .b64 %d<4>; " body " }"

START_TEST(roots_are_found_inside_structs)
{
    struct cg_unit unit = with_twins(KERNEL(".param .u32 n, .param .align 16 .b8 s[48]",
                                            "ld.param.v2.u64 {_, %d0}, [s+16]; mov.b64 %d1, s;"
                                            "ld.param.u64 %d2, [%d1+40]; st.u8 [%d0], 0; st.u8 [%d2], 0;"));
    const struct cg_root_place expected[] = {{1, 24}, {1, 40}};
    ck_assert_uint_eq(unit.functions[0].twin->root_count, CG_COUNT(expected));
    ck_assert_mem_eq(unit.functions[0].twin->roots, expected, sizeof expected);
    cg_unit_free(&unit);
}
END_TEST

static const char *const without_twin[] = {
    KERNEL(".param .u64 p", ".shared .b8 s[4]; ld.param.u64 %d0, [p]; shl.b64 %d1, %d0, 1; st.shared.u8 [%d1], 0;"),
    KERNEL(".param .align 8 .b8 p[4000]", "ld.param.u64 %d0, [p]; st.u8 [%d0], 0;"),
    KERNEL(".param .u64 p", ".global .u32 calls; ld.param.u64 %d0, [p]; st.u8 [%d0], 0;"),
    KERNEL(".param .u64 p", "ld.param.u64 %d0, [p]; st.u8 [%d0], 0;") ".global .u32 _Z1k;",
};

START_TEST(some_kernels_get_none)
{
    struct cg_unit unit = with_twins(without_twin[_i]);
    ck_assert(!unit.functions[0].has_twin);
    ck_assert_uint_eq(occurrences(cg_text_string(&unit.text), ".entry"), 1);
    cg_unit_free(&unit);
}
END_TEST

static const char *const names[] = {"add_kernel", "_Z5saxpyifPKf", "_ZL5saxpyif", "_ZN3cub4sortIiEEvPT_S2_"};
/* NVIDIA's demangler, which its profilers use, accepts the zero. It rejects an L, which nvcc doesn't write. */
static const char *const twin_names[] = {"_Z10add_kernel", "_Z05saxpyifPKf", "_ZL05saxpyif",
                                         "_ZN03cub4sortIiEEvPT_S2_"};

START_TEST(a_twin_demangles_as_its_kernel)
{
    char *twin = cg_twin_name(names[_i]), *own = cg_demangle(names[_i]), *demangled = cg_demangle(twin);
    ck_assert_str_eq(twin, twin_names[_i]);
    ck_assert_str_eq(demangled, own ? own : names[_i]);
    free(twin);
    free(own);
    free(demangled);
}
END_TEST

START_TEST(a_limit_allows_exactly_the_good_indices)
{
    static const int64_t indices[] = {INT32_MIN, -9, -4, -3, -2, -1, 0, 1, 2, 3, 4, 9, INT32_MAX};
    const uint64_t start = 1ULL << 40, sizes[] = {0, 1, 7, 24, 25, 1ULL << 33, 1ULL << 38};
    struct cg_indexed_span span = {.scale = 6, .first = -4, .last = 1, .index_type = (uint8_t)_i, .alignment = 2};
    for (const uint64_t *size = sizes; size < sizes + CG_COUNT(sizes); size++) {
        for (uint64_t root = start - 20; root < start + 40; root++) {
            struct cg_passed_limit limit = cg_limit_of(&span, root, (struct cg_bounds){start, start + *size});
            for (const int64_t *index = indices; index < indices + CG_COUNT(indices); index++) {
                int64_t wide = _i == CG_INDEX_NONE ? 0 : _i == CG_INDEX_SIGNED ? *index : (uint32_t)*index;
                uint64_t base = root + (uint64_t)(wide * span.scale);
                bool is_good = root % 2 == 0 && base - 4 >= start && base + 1 < start + *size;
                /* A count can't hold all 2^32 indices, so the last may take the slow path. */
                if (limit.count != UINT32_MAX || (uint32_t)wide - limit.first != UINT32_MAX)
                    ck_assert_int_eq((uint32_t)wide - limit.first < limit.count, is_good);
            }
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ptx twins");
    TCase *tests = add_case(suite);
    tcase_add_loop_test(tests, an_index_is_tested_only_where_it_alone_decides, 0, CG_COUNT(indexed));
    tcase_add_test(tests, roots_are_found_inside_structs);
    tcase_add_loop_test(tests, some_kernels_get_none, 0, CG_COUNT(without_twin));
    tcase_add_loop_test(tests, a_twin_demangles_as_its_kernel, 0, CG_COUNT(names));
    tcase_add_loop_test(tests, a_limit_allows_exactly_the_good_indices, CG_INDEX_NONE, CG_INDEX_UNSIGNED + 1);
    return suite;
}
