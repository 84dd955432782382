cmake_minimum_required(VERSION 3.20)
project(cudaguard VERSION 0.1.0 LANGUAGES C ASM DESCRIPTION "Finds out-of-bounds memory accesses in CUDA programs")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" cudaguard_is_top_level)
option(CUDAGUARD_TESTS "Build the tests (needs Check)" ${cudaguard_is_top_level})
option(CUDAGUARD_WERROR "Treat compiler warnings as errors" OFF)
set(CUDAGUARD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
if(cudaguard_is_top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

add_subdirectory(kernels)
add_subdirectory(libguard)
add_subdirectory(shim)
include(cmake/Install.cmake)

if(CUDAGUARD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
