find_package(PkgConfig REQUIRED)
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# cudaguard_unit_test(<name> SOURCES <files>... USES <libraries>...): the sources define `Suite *test_suite(void)`.
function(cudaguard_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(test_${name} ${arg_SOURCES} ${cudaguard_SOURCE_DIR}/tests/unit/main.c)
  cudaguard_configure(test_${name})
  target_link_libraries(test_${name} PRIVATE ${arg_USES} PkgConfig::CHECK)
  add_test(NAME unit.${name} COMMAND test_${name})
  set_tests_properties(unit.${name} PROPERTIES LABELS unit ENVIRONMENT CK_DEFAULT_TIMEOUT=120)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt unit/*/CMakeLists.txt)
foreach(folder ${folders})
  get_filename_component(folder ${folder} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
