cudaguard_unit_test(report SOURCES fixture.c text.c merging.c suppressions.c survival.c USES cg_report)
target_link_options(test_report PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=strdup,--wrap=strndup)
