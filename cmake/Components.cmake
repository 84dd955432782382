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

# cudaguard_component(<name> [USES <libraries>...]): the C files of the current folder, as one static library.
function(cudaguard_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  cudaguard_configure(${name})
  cudaguard_limit_frames(${name})
  target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()
