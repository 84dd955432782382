# A project of its own that tests under cudaguard. It fetches cudaguard if CUDAGUARD_GIT_URL is set, and otherwise
# looks for an installed one.
cmake_minimum_required(VERSION 3.20)
project(iota LANGUAGES C CUDA)
enable_testing()

if(CUDAGUARD_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(cudaguard GIT_REPOSITORY ${CUDAGUARD_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(cudaguard)
else()
  find_package(cudaguard REQUIRED)
endif()

add_library(iota SHARED iota.cu)
target_compile_options(iota PRIVATE -g -lineinfo)

# Through the launcher: the program is built as always.
add_executable(iota_test main.c)
target_link_libraries(iota_test PRIVATE iota)
cudaguard_add_test(NAME whole_blocks COMMAND iota_test 1024)
cudaguard_add_test(NAME ragged_count COMMAND iota_test 1000 EXPECT out-of-bounds)

# Linked: the program is guarded however it is run.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(CHECK IMPORTED_TARGET check)
endif()
if(CHECK_FOUND)
  add_executable(check_iota check_iota.c)
  target_link_libraries(check_iota PRIVATE iota cudaguard::cudaguard PkgConfig::CHECK)
endif()
