foreach(name first second)
  add_library(stack_plugin_${name} MODULE plugin.c)
  cudaguard_configure(stack_plugin_${name})
  target_compile_definitions(stack_plugin_${name} PRIVATE INNER=inside_${name})
  target_compile_options(stack_plugin_${name} PRIVATE -g)
endforeach()

cudaguard_unit_test(stack SOURCES test_stack.c USES cg_stack)
target_compile_options(test_stack PRIVATE -g -O2 -fno-optimize-sibling-calls)
target_compile_definitions(test_stack PRIVATE FIRST_PLUGIN="$<TARGET_FILE:stack_plugin_first>"
                                              SECOND_PLUGIN="$<TARGET_FILE:stack_plugin_second>")
add_dependencies(test_stack stack_plugin_first stack_plugin_second)

cudaguard_unit_test(stack_names SOURCES test_names.c USES cg_stack)

find_program(CUDAGUARD_LOADER ld-linux-x86-64.so.2 PATHS /lib64)
if(CUDAGUARD_LOADER AND NOT CUDAGUARD_SANITIZE)
  add_test(NAME unit.stack_through_loader COMMAND ${CUDAGUARD_LOADER} $<TARGET_FILE:test_stack>)
  set_tests_properties(unit.stack_through_loader PROPERTIES LABELS unit ENVIRONMENT CK_DEFAULT_TIMEOUT=120)
endif()
