# A project of its own that tests under cudaguard. It fetches cudaguard if CUDAGUARD_GIT_URL is set, and otherwise
# looks for an installed one.
cmake_minimum_required(VERSION 3.20)
project(iota LANGUAGES C CXX CUDA)

if(CUDAGUARD_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(cudaguard GIT_REPOSITORY ${CUDAGUARD_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(cudaguard)
  set(MEMORYCHECK_COMMAND ${cudaguard_BINARY_DIR}/cudaguard)
else()
  find_package(cudaguard REQUIRED)
  get_target_property(MEMORYCHECK_COMMAND cudaguard::launcher LOCATION)
endif()

# With these two settings, `ctest -T memcheck` runs every test under cudaguard, and counts its errors.
set(MEMORYCHECK_TYPE CudaSanitizer)
include(CTest)

add_library(iota SHARED iota.cu)
target_compile_options(iota PRIVATE -g -lineinfo)

# Through the launcher: the program is built as always.
add_executable(iota_test main.c)
target_link_libraries(iota_test PRIVATE iota)
cudaguard_add_test(NAME whole_blocks COMMAND iota_test 1024)
cudaguard_add_test(NAME ragged_count COMMAND iota_test 1000 EXPECT out-of-bounds)

# Linked: the program is guarded however it is run. In each of these, one test fails on purpose.
function(add_linked_test source framework)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE iota cudaguard::cudaguard ${framework})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES WILL_FAIL ON)
endfunction()

find_package(GTest QUIET)
if(GTest_FOUND)
  add_linked_test(gtest_iota.cpp GTest::gtest_main)
endif()

find_package(Catch2 QUIET)
if(TARGET Catch2::Catch2WithMain)
  add_linked_test(catch2_iota.cpp Catch2::Catch2WithMain)
endif()

find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(CHECK IMPORTED_TARGET check)
endif()
if(CHECK_FOUND)
  add_linked_test(check_iota.c PkgConfig::CHECK)
endif()
