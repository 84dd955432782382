# Each C file is a program. It finds libcuda.so.1 by the library path, so it runs on the stand-in or on a real driver.
add_library(program_helpers OBJECT program.c)
cudaguard_configure(program_helpers)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/program\\.c$")
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(program_${name} ${source})
  cudaguard_configure(program_${name})
  target_link_libraries(program_${name} PRIVATE program_helpers standin Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name} SKIP_BUILD_RPATH ON
                                                   RUNTIME_OUTPUT_DIRECTORY ${cudaguard_BINARY_DIR}/tests/programs)
endforeach()
