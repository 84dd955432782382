/* Fat binaries, wrappers and host files. */
#include "libguard/image/host_file.h"
#include "libguard/image/image_limits.h"
#include "tests/unit/image/fixtures.h"

#include <elf.h>
#include <lz4.h>

#define PTX ".version 8.0\n.target sm_80\n.address_size 64\n"

START_TEST(nvccs_entries_are_listed_and_expand)
{
    struct cg_reader entries = cg_fatbin_entries(cg_fatbin_at(fixture("several.fatbin")));
    unsigned cubins = 0, texts = 0;
    for (struct cg_fatbin_entry entry; cg_fatbin_next(&entries, &entry);) {
        struct cg_bytes bytes;
        void *block;
        ck_assert_int_ne(entry.compression, CG_COMPRESSION_NONE);
        ck_assert_int_eq(entry.target.variant, entry.target.arch == 90 ? 'a' : 0);
        ck_assert_int_eq(cg_entry_expand(&entry, &bytes, &block), CG_SKIP_NONE);
        cubins += entry.kind == CG_ENTRY_CUBIN && cg_bytes_start_with(bytes, "\177ELF");
        texts += entry.kind == CG_ENTRY_PTX && cg_ptx_target(bytes).arch == entry.target.arch &&
                 contains(entry.options, "maxrregcount");
        free(block);
    }
    ck_assert(!entries.failed);
    ck_assert_uint_eq(cubins, 2);
    ck_assert_uint_eq(texts, 2);
}
END_TEST

START_TEST(lz4_expands_only_to_the_declared_size)
{
    char packed[256];
    int size = LZ4_compress_default(PTX, packed, sizeof PTX, sizeof packed);
    struct cg_fatbin_entry entry = {.kind = CG_ENTRY_PTX,
                                    .compression = CG_COMPRESSION_LZ4,
                                    .payload = {(const uint8_t *)packed, (size_t)size},
                                    .expanded_size = sizeof PTX};
    struct cg_bytes text;
    void *block;
    ck_assert_int_eq(cg_entry_expand(&entry, &text, &block), CG_SKIP_NONE);
    ck_assert_uint_eq(text.size, strlen(PTX));
    ck_assert_mem_eq(text.data, PTX, text.size);
    free(block);

    entry.expanded_size = sizeof PTX - 1;
    ck_assert_int_eq(cg_entry_expand(&entry, &text, &block), CG_SKIP_UNREADABLE);
    entry.expanded_size = sizeof PTX + 1;
    ck_assert_int_eq(cg_entry_expand(&entry, &text, &block), CG_SKIP_UNREADABLE);
    entry.expanded_size = CG_EXPANDED_LIMIT + 1;
    ck_assert_int_eq(cg_entry_expand(&entry, &text, &block), CG_SKIP_TOO_LARGE);
    ck_assert_ptr_null(block);
}
END_TEST

START_TEST(what_we_write_reads_back)
{
    struct cg_fatbin_entry written = ptx_entry(100, 'f', PTX), read;
    written.options = cg_bytes_of_string("--fmad=false");
    struct cg_bytes fatbin = FATBIN(written, cubin_entry(90, fixture("lines.cubin")));
    ck_assert_uint_eq(cg_fatbin_at(fatbin).size, fatbin.size);

    struct cg_reader entries = cg_fatbin_entries(fatbin);
    ck_assert(cg_fatbin_next(&entries, &read));
    ck_assert_str_eq(cg_target_name(read.target).text, "sm_100f");
    ck_assert_str_eq((const char *)read.payload.data, PTX);
    ck_assert_str_eq((const char *)read.options.data, "--fmad=false");
    ck_assert(cg_fatbin_next(&entries, &read));
    ck_assert_mem_eq(read.payload.data, fixture("lines.cubin").data, fixture("lines.cubin").size);
    ck_assert(!cg_fatbin_next(&entries, &read) && !entries.failed);
}
END_TEST

START_TEST(a_cut_fat_binary_is_refused)
{
    struct cg_bytes whole = fixture("several.fatbin");
    for (size_t size = 0; size < whole.size; size += 1 + size / 8)
        ck_assert_ptr_null(cg_fatbin_at(cg_bytes_slice(whole, 0, size)).data);
}
END_TEST

static size_t size_in_memory(const void *memory)
{
    struct cg_image image;
    cg_image_from_memory(&image, memory);
    cg_image_free(&image);
    return image.code.size;
}

START_TEST(an_image_in_memory_is_measured_by_its_headers)
{
    ck_assert_uint_eq(size_in_memory(fixture("several.fatbin").data), fixture("several.fatbin").size);
    ck_assert_uint_eq(size_in_memory(fixture("lines.cubin").data), fixture("lines.cubin").size);
    ck_assert_uint_eq(size_in_memory(PTX), strlen(PTX));
    Elf64_Ehdr foreign = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                          .e_shoff = 1U << 31,
                          .e_shentsize = sizeof(Elf64_Shdr)};
    ck_assert_uint_eq(size_in_memory(&foreign), 0);
    ck_assert_uint_eq(size_in_memory("x"), 0);
    ck_assert_uint_eq(size_in_memory(NULL), 0);
}
END_TEST

START_TEST(only_a_wrapper_of_linked_code_has_units)
{
    struct cg_bytes fatbin = fixture("several.fatbin");
    const void *units[] = {fatbin.data, fatbin.data, NULL};
    for (uint32_t version = 1; version <= 2; version++) {
        struct cg_wrapper wrapper = {CG_WRAPPER_MAGIC, version, fatbin.data, units};
        struct cg_image image;
        ck_assert_int_eq(cg_image_from_memory(&image, &wrapper), CG_SKIP_NONE);
        ck_assert_ptr_eq(image.code.data, fatbin.data);
        ck_assert_uint_eq(image.units.count, version == CG_WRAPPER_OF_LINKED_CODE ? 2 : 0);
        cg_image_free(&image);
    }
}
END_TEST

START_TEST(a_library_gives_its_linked_code_with_the_units)
{
    cg_images images = {0};
    ck_assert_int_eq(cg_images_in_file(fixture("linked.so"), &images), CG_SKIP_NONE);
    ck_assert_uint_eq(images.count, 1);
    ck_assert_uint_eq(images.items[0].units.count, 2);
    cg_images_free(&images);
}
END_TEST

static void add_member(struct cg_text *archive, struct cg_bytes member)
{
    cg_text_printf(archive, "%-48s%-10zu`\n", "member/", member.size);
    cg_write_bytes(archive, member);
    cg_text_add(archive, member.size % 2 ? "\n" : "");
}

START_TEST(an_archive_gives_the_images_of_its_members)
{
    struct cg_text archive = {0};
    cg_text_add(&archive, "!<arch>\n");
    add_member(&archive, cg_bytes_of_string("odd"));
    add_member(&archive, fixture("linked.so"));
    add_member(&archive, fixture("lines.cubin"));
    cg_images images = {0};
    ck_assert_int_eq(cg_images_in_file(cg_bytes_of_text(&archive), &images), CG_SKIP_NONE);
    ck_assert_uint_eq(images.count, 2);
    archive.length -= 2;
    ck_assert_int_eq(cg_images_in_file(cg_bytes_of_text(&archive), &images), CG_SKIP_UNREADABLE);
    cg_images_free(&images);
    cg_text_free(&archive);
}
END_TEST

static const struct {
    const char *text, *target;
} headers[] = {
    {PTX, "sm_80"},
    {"// .target sm_50\n/* .version */\r\n\t.version 8.7 .target sm_90a, debug", "sm_90a"},
    {".version 8.8\n.target compute_120f", "sm_120f"},
    {"int main() { return 0; } // .version 8.0 .target sm_80", "sm_0"},
    {".version 8.0\n.target", "sm_0"},
    {"/*/ .version 8.0 .target sm_80", "sm_0"},
};

START_TEST(ptx_is_known_by_its_header)
{
    ck_assert_str_eq(cg_target_name(cg_ptx_target(cg_bytes_of_string(headers[_i].text))).text, headers[_i].target);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("containers");
    tcase_add_test(tests, nvccs_entries_are_listed_and_expand);
    tcase_add_test(tests, lz4_expands_only_to_the_declared_size);
    tcase_add_test(tests, what_we_write_reads_back);
    tcase_add_test(tests, a_cut_fat_binary_is_refused);
    tcase_add_test(tests, an_image_in_memory_is_measured_by_its_headers);
    tcase_add_test(tests, only_a_wrapper_of_linked_code_has_units);
    tcase_add_test(tests, a_library_gives_its_linked_code_with_the_units);
    tcase_add_test(tests, an_archive_gives_the_images_of_its_members);
    tcase_add_loop_test(tests, ptx_is_known_by_its_header, 0, CG_COUNT(headers));
    Suite *suite = suite_create("image");
    suite_add_tcase(suite, tests);
    return suite;
}
