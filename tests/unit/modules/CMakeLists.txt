cudaguard_unit_test(cache SOURCES cache.c scratch.c USES cg_modules)
cudaguard_unit_test(fault_search SOURCES fault_search.c USES cg_modules)

cudaguard_unit_test(replacements SOURCES replacements.c scratch.c tool_driver.c USES cg_modules)
target_compile_definitions(test_replacements PRIVATE TOOLS="${CUDAToolkit_BIN_DIR}")
