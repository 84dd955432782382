/* Tests where checks are placed. libguard/ptx/checks/state.h defines checkpoint and group. */
#include "tests/unit/ptx/fixture.h"

#define LOOP(body) \
    "mov.u32 %r0, 0; L: mad.wide.s32 %d0, %r0, 4, %a; " body " setp.lt.s32 %p0, %r0, %n; @%p0 bra L; OUT:"
#define STEP " add.s32 %r0, %r0, 1;"
#define GATHER(k) "ld.u32 %r" #k ", [%a+" #k "00]; mad.wide.s32 %d" #k ", %r" #k ", 4, %b; ld.f32 %f" #k ", [%d" #k "];"

#define PRODUCT(n, a, b) \
    "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {%f0, %f1}, " a ", " b ", 1, 1, 1, 0, 0;"

struct tally {
    unsigned checkpoints, groups, before_loops, early_loads; /* before_loops counts groups checked before a loop */
};

static const struct {
    const char *body;
    struct tally expected;
} plans[] = {
    {"st.u32 [%a], 0; add.s64 %d0, %a, 64; st.u64 [%d0+8], 0; st.u8 [%b], 0;", {1, 2, 0, 0}},
    {"st.u32 [%a], 0; st.u32 [%a+2], 0;", {1, 2, 0, 0}},
    {"st.u32 [%a], 0; @%q st.u32 [%a+4], 0; @!%q st.u32 [%a+8], 0;", {1, 3, 0, 0}},
    {"st.u32 [%a], 0; bar.sync 0; st.u32 [%b], 0;", {1, 2, 0, 0}},
    {"st.u32 [%a], 0; call stop; st.u32 [%a+4], 0;", {2, 2, 0, 0}},
    {"st.u32 [%a], 0; @%q exit; st.u32 [%a+4], 0;", {2, 2, 0, 0}},
    {"st.u32 [%a], 0; W: @%q bra W; st.u32 [%a+4], 0;", {2, 2, 0, 0}},
    {"@%q bra A; st.u32 [%a], 0; A: @!%q bra B; st.u32 [%b], 0; B: st.u32 [%b], 1;", {1, 3, 0, 0}},
    {PRODUCT(8, "%a", "%b") "add.s64 %d0, %a, 2; add.s64 %d1, %b, 2;" PRODUCT(8, "%d0", "%d1"), {1, 2, 0, 0}},
    {PRODUCT(8, "%a", "%b") "add.s64 %d0, %a, 0x10000;" PRODUCT(16, "%d0", "%b"), {1, 4, 0, 0}},
    {"mov.b64 %d0, {%t, %n}; add.s32 %r0, %t, 2;" PRODUCT(8, "%d0", "%b") "mov.b64 %d1, {%r0, %n};" PRODUCT(8, "%d1",
                                                                                                            "%b"),
     {1, 2, 0, 0}},
    {"mov.b64 %d0, {%t, %n};" PRODUCT(8, "%d0", "%b") "mov.b64 %d1, {%t, %t};" PRODUCT(8, "%d1", "%b"), {2, 3, 0, 0}},
    {"wgmma.fence.sync.aligned;" PRODUCT(8, "%a", "%b") "st.u32 [%a], 0;", {2, 3, 0, 0}},
    {GATHER(1) GATHER(2) GATHER(3), {2, 4, 0, 2}},
    {GATHER(1) "st.u32 [%a], 0;" GATHER(2), {3, 3, 0, 0}},
    {LOOP("st.u32 [%d0], 0; st.u32 [%b], 0;" STEP), {0, 0, 2, 0}},
    {LOOP("st.u32 [%d0], 0; sub.s32 %r0, %r0, %t;"), {0, 0, 1, 0}},
    {LOOP("@%q st.u32 [%d0], 0;" STEP), {0, 0, 1, 0}},
    {LOOP("setp.ne.s32 %p1, %r0, 7; @%p1 st.u32 [%d0], 0;" STEP), {1, 1, 0, 0}},
    {LOOP("st.u32 [%d0], 0; @%q bra OUT;" STEP), {1, 1, 0, 0}},
    {LOOP("st.u32 [%d0], 0; call stop;" STEP), {1, 1, 0, 0}},
    {LOOP("st.u32 [%d0], 0; shl.b32 %r0, %r0, 1;"), {1, 1, 0, 0}},
    {LOOP("mul.lo.s32 %r1, %r0, %r0; mad.wide.s32 %d1, %r1, 4, %a; st.u32 [%d1], 0;" STEP), {1, 1, 0, 0}},
};

static struct tally count(const struct ptx_checks *checks)
{
    struct tally tally = {0};
    for (uint32_t b = 0; b < checks->function->blocks.count; b++) {
        for (uint32_t i = 0; i < checks->checkpoints[b].count; i++) {
            tally.checkpoints++;
            tally.groups += checks->checkpoints[b].items[i].groups.count;
            tally.early_loads += checks->checkpoints[b].items[i].early_loads.count;
        }
    }
    for (uint32_t loop = 0; loop < checks->function->loops.count; loop++)
        tally.before_loops += checks->loops[loop].groups.count;
    return tally;
}

START_TEST(checks_are_gathered_as_far_as_is_sound)
{
    struct tally found = count(planned(plans[_i].body)), expected = plans[_i].expected;
    ck_assert_uint_eq(found.checkpoints, expected.checkpoints);
    ck_assert_uint_eq(found.groups, expected.groups);
    ck_assert_uint_eq(found.before_loops, expected.before_loops);
    ck_assert_uint_eq(found.early_loads, expected.early_loads);
}
END_TEST

START_TEST(a_short_arm_in_a_loop_is_checked_ahead_of_the_loads_before_it)
{
    const struct ptx_checks *checks =
        planned(LOOP("ld.f32 %f1, [%d0]; setp.eq.s32 %p1, %r0, 7; @%p1 bra SKIP; ld.f32 %f2, [%d0+4]; SKIP:" STEP));
    uint32_t header = checks->function->loops.items[0].header;
    ck_assert_uint_eq(count(checks).checkpoints, 1);
    ck_assert_uint_eq(checks->checkpoints[header].count, 1);
    ck_assert_uint_eq(checks->checkpoints[header].items[0].point.position,
                      ptx_before(checks->function, checks->function->blocks.items[header].first).position);
}
END_TEST

START_TEST(the_slices_of_a_matrix_are_checked_together_before_their_fence)
{
    const struct ptx_checks *checks = planned(
        "wgmma.fence.sync.aligned; bfe.u32 %r0, %n, 4, 14; cvt.u64.u32 %d0, %r0; or.b64 %d1, %d0, 0x4000004000000000;"
        "add.s32 %r1, %r0, 6; cvt.u64.u32 %d2, %r1; or.b64 %d3, %d2, 0x4000004000000000;" PRODUCT(8, "%d1", "%b")
            PRODUCT(8, "%d3", "%b"));
    const struct ptx_checkpoint *checkpoint = &checks->checkpoints[0].items[0];
    ck_assert_uint_eq(count(checks).groups, 2);
    ck_assert_int_eq(checks->function->instructions.items[checkpoint->point.position / 2].opcode->operation,
                     OP_WGMMA_FENCE);
    ck_assert_int_eq(checkpoint->groups.items[0].members.items[1]->offset, 96);
}
END_TEST

START_TEST(repeats_join_their_groups_however_long_the_block)
{
    enum { BASES = 100 };
    struct cg_text body = {0};
    cg_text_printf(&body, ".reg .b64 %%base<%d>;", BASES);
    for (int i = 0; i < BASES; i++)
        cg_text_printf(&body, "mad.wide.s32 %%base%d, %%n, %d, %%a;", i, i);
    for (int i = 0; i < 5 * BASES; i++)
        cg_text_printf(&body, "st.u8 [%%base%d+%d], 0;", i % BASES, i);
    ck_assert_uint_eq(count(planned(body.data)).groups, BASES);
    cg_text_free(&body);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ptx planning");
    TCase *tests = add_case(suite);
    tcase_add_loop_test(tests, checks_are_gathered_as_far_as_is_sound, 0, CG_COUNT(plans));
    tcase_add_test(tests, a_short_arm_in_a_loop_is_checked_ahead_of_the_loads_before_it);
    tcase_add_test(tests, the_slices_of_a_matrix_are_checked_together_before_their_fence);
    tcase_add_test(tests, repeats_join_their_groups_however_long_the_block);
    return suite;
}
