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

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt unit/*/CMakeLists.txt integration/*/CMakeLists.txt)
foreach(folder ${folders})
  get_filename_component(folder ${folder} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

function(cudaguard_pytest name label)
  set(skipped_status 77)
  add_test(NAME ${label}.${name} COMMAND Python3::Interpreter -m pytest -q -ra -p no:cacheprovider ${ARGN})
  set_tests_properties(${label}.${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE ${skipped_status} ENVIRONMENT
                       "CUDAGUARD_BUILD=${cudaguard_BINARY_DIR};CUDAGUARD_SKIPPED_STATUS=${skipped_status}")
endfunction()

file(GLOB scripts CONFIGURE_DEPENDS integration/test_*.py gpu/test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${script})
  if(script MATCHES "/gpu/test_[^/]*$")
    cudaguard_pytest(${name} gpu ${script})
  else()
    cudaguard_pytest(${name} integration -m "not gpu" ${script})
  endif()
endforeach()
# The integration tests that take the `driver` fixture, on the real driver.
cudaguard_pytest(scenarios gpu -m gpu ${CMAKE_CURRENT_SOURCE_DIR}/integration)
