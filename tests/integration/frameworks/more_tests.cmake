# Adds two programs to examples/testing, once that has found its packages. Each includes our header from two files.
set(more_tests_folder ${CMAKE_CURRENT_LIST_DIR})

function(add_more_tests name framework)
  add_executable(${name}_more ${more_tests_folder}/${name}_more.cpp ${name}_iota.cpp)
  target_include_directories(${name}_more PRIVATE .)
  target_compile_options(${name}_more PRIVATE -Wall -Wextra -Werror)
  set_target_properties(${name}_more PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)
  target_link_libraries(${name}_more PRIVATE iota cudaguard::cudaguard ${framework})
endfunction()

cmake_language(DEFER CALL add_more_tests gtest GTest::gtest_main)
cmake_language(DEFER CALL add_more_tests catch2 Catch2::Catch2WithMain)
