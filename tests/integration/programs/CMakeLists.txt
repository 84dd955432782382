# Each C file is a program. It finds libcuda.so.1 by the library path, so it runs on the stand-in or on a real driver.
execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known_targets)
string(REGEX MATCHALL "sm_(75|80|90|100|120)" machine_code_targets ${known_targets})
list(JOIN machine_code_targets , machine_code_targets)
add_custom_command(
  OUTPUT words.fatbin
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin -Xptxas -lineinfo,-suppress-debug-info -o words.fatbin
          -gencode "arch=compute_75,code=[${machine_code_targets}]" ${CMAKE_CURRENT_SOURCE_DIR}/words.ptx
  DEPENDS words.ptx
  VERBATIM)
set_source_files_properties(words.S PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/words.fatbin)
add_library(program_helpers OBJECT program.c words.S words.fatbin)
cudaguard_configure(program_helpers)
target_include_directories(program_helpers PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})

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
