add_library(fake_profiler MODULE fake_profiler.c)
cudaguard_configure(fake_profiler)

cudaguard_unit_test(report SOURCES fixture.c text.c merging.c suppressions.c survival.c USES cg_report)
add_dependencies(test_report fake_profiler)
target_compile_definitions(test_report PRIVATE FAKE_PROFILER="$<TARGET_FILE:fake_profiler>")
foreach(function malloc calloc reallocarray strdup strndup)
  target_link_options(test_report PRIVATE LINKER:--wrap=${function})
endforeach()
