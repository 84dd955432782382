# The functions that define our targets. cudaguard_configure sets the flags that all of our C code is built with.
function(cudaguard_configure target)
  set_target_properties(${target} PROPERTIES C_STANDARD 11 C_STANDARD_REQUIRED ON POSITION_INDEPENDENT_CODE ON
                                             C_VISIBILITY_PRESET hidden)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE CUDAGUARD_VERSION_TEXT="${cudaguard_VERSION}")
  target_include_directories(${target} PRIVATE ${cudaguard_SOURCE_DIR} ${cudaguard_SOURCE_DIR}/libguard/include)
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -ffunction-sections -fdata-sections
                                           $<$<CONFIG:>:-O2> $<$<BOOL:${CUDAGUARD_WERROR}>:-Werror>)
  if(CUDAGUARD_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${CUDAGUARD_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${CUDAGUARD_SANITIZE})
  endif()
endfunction()

# For code that runs on the program's threads, whose stacks may be small. Sanitizers make every frame larger.
function(cudaguard_limit_frames target)
  if(NOT CUDAGUARD_SANITIZE)
    target_compile_options(${target} PRIVATE -Wframe-larger-than=3072)
  endif()
endfunction()

# Each launch passes through dozens of small functions, so the library is optimised as a whole when it is linked. The
# objects keep ordinary code too, which the launcher and the tests use.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT CUDAGUARD_SANITIZE)
  set(cudaguard_lto_objects -flto -ffat-lto-objects)
  # The entry points in shim/libraries are written in assembly, and must stay beside the tables that they name.
  set(cudaguard_lto_link -flto -flto-partition=one)
  if(NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION AND NOT CMAKE_C_FLAGS MATCHES -flto)
    add_link_options(-fno-lto)
  endif()
endif()

# cudaguard_component(<name> [USES <libraries>...]): the C files of the current folder, as one static library.
function(cudaguard_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  cudaguard_configure(${name})
  cudaguard_limit_frames(${name})
  target_compile_options(${name} PRIVATE ${cudaguard_lto_objects})
  target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()
