/* Which PTX may stand in for what the driver would run. */
#include "libguard/image/host_file.h"
#include "libguard/image/image_limits.h"
#include "libguard/image/recipe.h"
#include "tests/unit/image/fixtures.h"

#define PTX_FOR(target) ".version 8.8\n.target " target "\n"

static struct cg_recipe recipe;
static cg_images images;

static void clean_up(void)
{
    cg_recipe_free(&recipe);
    cg_images_free(&images);
}

static enum cg_skip_reason make(const struct cg_image *image, struct cg_gpu gpu)
{
    cg_recipe_free(&recipe);
    return cg_recipe_make(&recipe, image, &gpu);
}

static enum cg_skip_reason make_for(struct cg_bytes code, unsigned arch)
{
    return make(&(struct cg_image){.code = code}, (struct cg_gpu){.arch = arch});
}

#define ASSERT_TARGETS(built_for, ptx_for)                                                           \
    do {                                                                                             \
        ck_assert_str_eq(cg_target_name(recipe.target).text, built_for);                             \
        ck_assert_str_eq(cg_target_name(cg_ptx_target(recipe.inputs.items[0].bytes)).text, ptx_for); \
    } while (0)

static const struct {
    unsigned gpu;
    bool has_machine_code;
    const char *built_for, *ptx_for;
} choices[] = {
    {80, true, "sm_80", "sm_80"},
    {89, true, "sm_80", "sm_80"},
    {90, true, "sm_90a", "sm_90a"},
    {120, false, "sm_120", "sm_80"},
};

START_TEST(each_gpu_gets_the_ptx_of_what_it_would_run)
{
    ck_assert_int_eq(make_for(fixture("several.fatbin"), choices[_i].gpu), CG_SKIP_NONE);
    ASSERT_TARGETS(choices[_i].built_for, choices[_i].ptx_for);
    ck_assert_int_eq(recipe.machine_code.data != NULL, choices[_i].has_machine_code);
    ck_assert_str_eq(recipe.inputs.items[0].options.text, "--maxrregcount=40 ");
    ck_assert(!recipe.linked);
}
END_TEST

START_TEST(code_for_another_gpu_is_no_code)
{
    ck_assert_int_eq(make_for(fixture("several.fatbin"), 75), CG_SKIP_NO_CODE);
    ck_assert_int_eq(make_for(fixture("lines.cubin"), 100), CG_SKIP_NO_CODE);
    ck_assert_int_eq(make_for(cg_bytes_of_string(PTX_FOR("sm_90a")), 100), CG_SKIP_NO_CODE);
    ck_assert_int_eq(make_for(cg_bytes_of_string(PTX_FOR("sm_100f")), 120), CG_SKIP_NO_CODE);
    ck_assert_int_eq(make_for(cg_bytes_of_string(PTX_FOR("sm_100f")), 103), CG_SKIP_NONE);
    ASSERT_TARGETS("sm_103f", "sm_100f");
}
END_TEST

START_TEST(ptx_stands_in_only_for_the_cubin_made_from_it)
{
    struct cg_fatbin_entry cubin = cubin_entry(90, fixture("from_older.cubin"));
    struct cg_fatbin_entry older = ptx_entry(75, 0, PTX_FOR("sm_75")), source = ptx_entry(80, 0, PTX_FOR("sm_80"));
    struct cg_fatbin_entry newer = ptx_entry(90, 0, PTX_FOR("sm_90"));
    ck_assert_int_eq(make_for(FATBIN(cubin, older, source, newer), 90), CG_SKIP_NONE);
    ASSERT_TARGETS("sm_90", "sm_80");
    ck_assert_int_eq(make_for(FATBIN(cubin, older, newer), 90), CG_SKIP_OTHER_PTX);
    ck_assert_int_eq(make_for(FATBIN(cubin, ptx_entry(120, 0, PTX_FOR("sm_120"))), 90), CG_SKIP_NO_PTX);
    ck_assert_ptr_nonnull(recipe.machine_code.data);
    ck_assert_int_eq(make_for(FATBIN(cubin, cubin, source), 90), CG_SKIP_UNREADABLE);
}
END_TEST

START_TEST(a_cubins_own_ptx_wins_over_an_older_entry)
{
    struct cg_bytes fatbin = FATBIN(cubin_entry(90, fixture("lines.cubin")), ptx_entry(80, 0, PTX_FOR("sm_80")));
    ck_assert_int_eq(make_for(fatbin, 90), CG_SKIP_NONE);
    ASSERT_TARGETS("sm_90", "sm_90");
    ck_assert(contains(recipe.inputs.items[0].bytes, ", 900;"));
}
END_TEST

START_TEST(the_drivers_switches_change_the_choice)
{
    struct cg_image image = {.code = fixture("several.fatbin")};
    ck_assert_int_eq(make(&image, (struct cg_gpu){.arch = 86, .ignores_cubins = true}), CG_SKIP_NONE);
    ASSERT_TARGETS("sm_86", "sm_80");
    ck_assert_int_eq(make(&image, (struct cg_gpu){.arch = 86, .ignores_ptx = true}), CG_SKIP_NONE);
    ck_assert_int_eq(make(&image, (struct cg_gpu){.arch = 120, .ignores_ptx = true}), CG_SKIP_NO_CODE);
}
END_TEST

static struct cg_image *linked_image(void)
{
    ck_assert_int_eq(cg_images_in_file(fixture("linked.so"), &images), CG_SKIP_NONE);
    return &images.items[0];
}

static void assert_two_units_of_ptx(void)
{
    ck_assert(recipe.linked);
    ck_assert_uint_eq(recipe.inputs.count, 2);
    CG_VECTOR_EACH (input, &recipe.inputs)
        ck_assert(input->is_ptx && cg_ptxas_option(&input->options, "compile-only"));
}

START_TEST(linked_code_is_rebuilt_from_its_units)
{
    unsigned arch = _i ? 80 : 90;
    ck_assert_int_eq(make(linked_image(), (struct cg_gpu){.arch = arch}), CG_SKIP_NONE);
    ck_assert_uint_eq(recipe.target.arch, arch);
    ck_assert_int_eq(recipe.machine_code.data != NULL, arch == 80);
    assert_two_units_of_ptx();
}
END_TEST

START_TEST(a_linked_cubin_alone_gives_each_unit_its_own_lines)
{
    ck_assert_int_eq(make_for(linked_image()->code, 80), CG_SKIP_NONE);
    assert_two_units_of_ptx();
    CG_VECTOR_EACH (input, &recipe.inputs) {
        bool is_sample = contains(input->bytes, ".entry gather");
        ck_assert_int_eq(contains(input->bytes, "/sample.cu\""), is_sample);
        ck_assert_int_eq(contains(input->bytes, "/elsewhere.cu\""), !is_sample);
    }
}
END_TEST

static struct cg_image *image_with_units(struct cg_bytes code, struct cg_bytes first, struct cg_bytes second)
{
    ck_assert(cg_vector_push(&images, (struct cg_image){.code = code}));
    struct cg_image *image = &images.items[images.count - 1];
    ck_assert(cg_image_add_units(image, first) && cg_image_add_units(image, second));
    return image;
}

START_TEST(a_unit_without_ptx_is_linked_as_it_is)
{
    struct cg_bytes closed = FATBIN(cubin_entry(90, fixture("from_older.cubin")));
    struct cg_bytes open = FATBIN(ptx_entry(90, 0, PTX_FOR("sm_90")));
    ck_assert_int_eq(make(image_with_units(closed, closed, open), (struct cg_gpu){.arch = 90}), CG_SKIP_NONE);
    ck_assert(recipe.linked && !recipe.inputs.items[0].is_ptx && recipe.inputs.items[1].is_ptx);
    ck_assert_int_eq(make(image_with_units(closed, closed, closed), (struct cg_gpu){.arch = 90}), CG_SKIP_NO_PTX);
}
END_TEST

START_TEST(ptx_from_before_link_time_optimisation_is_not_used)
{
    struct cg_fatbin_entry ir = {.kind = CG_ENTRY_LTO_IR, .target.arch = 90, .payload = cg_bytes_of_string("IR")};
    struct cg_bytes unit = FATBIN(ir, ptx_entry(90, 0, PTX_FOR("sm_90")));
    struct cg_gpu gpu = {.arch = 90};
    ck_assert_int_eq(make(image_with_units(fixture("from_older.cubin"), unit, unit), gpu), CG_SKIP_LTO);
    ck_assert_int_eq(make(image_with_units(fixture("lines.cubin"), unit, unit), gpu), CG_SKIP_NONE);
    ck_assert(!recipe.linked && contains(recipe.inputs.items[0].bytes, ".entry gather"));

    struct cg_bytes library = FATBIN(cubin_entry(90, fixture("from_older.cubin")));
    ck_assert_int_eq(make(image_with_units(fixture("lines.cubin"), unit, library), gpu), CG_SKIP_NONE);
    ck_assert(recipe.linked && recipe.inputs.count == 2 && !recipe.inputs.items[1].is_ptx);
}
END_TEST

START_TEST(too_many_units_are_refused)
{
    struct cg_bytes unit = FATBIN(ptx_entry(90, 0, PTX_FOR("sm_90")));
    struct cg_image *image = image_with_units(fixture("from_older.cubin"), unit, unit);
    while (image->units.count < CG_UNIT_LIMIT)
        cg_image_add_units(image, unit);
    ck_assert_int_eq(make(image, (struct cg_gpu){.arch = 90}), CG_SKIP_NONE);
    cg_image_add_units(image, unit);
    ck_assert_int_eq(make(image, (struct cg_gpu){.arch = 90}), CG_SKIP_TOO_LARGE);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("recipes");
    tcase_add_checked_fixture(tests, NULL, clean_up);
    tcase_add_loop_test(tests, each_gpu_gets_the_ptx_of_what_it_would_run, 0, CG_COUNT(choices));
    tcase_add_test(tests, code_for_another_gpu_is_no_code);
    tcase_add_test(tests, ptx_stands_in_only_for_the_cubin_made_from_it);
    tcase_add_test(tests, a_cubins_own_ptx_wins_over_an_older_entry);
    tcase_add_test(tests, the_drivers_switches_change_the_choice);
    tcase_add_loop_test(tests, linked_code_is_rebuilt_from_its_units, 0, 2);
    tcase_add_test(tests, a_linked_cubin_alone_gives_each_unit_its_own_lines);
    tcase_add_test(tests, a_unit_without_ptx_is_linked_as_it_is);
    tcase_add_test(tests, ptx_from_before_link_time_optimisation_is_not_used);
    tcase_add_test(tests, too_many_units_are_refused);
    Suite *suite = suite_create("image");
    suite_add_tcase(suite, tests);
    return suite;
}
