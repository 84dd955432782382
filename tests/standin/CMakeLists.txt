# Like a real driver, the stand-in is never built with sanitizers. So it has its own copy of the support code.
set(CUDAGUARD_SANITIZE "")

file(GLOB sources CONFIGURE_DEPENDS driver/*.c interpreter/*.c sass/*.c)
foreach(helper map text vector)
  list(APPEND sources ${cudaguard_SOURCE_DIR}/libguard/support/${helper}.c)
endforeach()
add_library(standin_objects OBJECT ${sources})
cudaguard_configure(standin_objects)
target_compile_options(standin_objects PRIVATE -Wno-unused-parameter -fno-strict-aliasing -ffp-contract=off)
set_source_files_properties(sass/floats.c PROPERTIES COMPILE_OPTIONS -frounding-math)
# Keeps cuda.h from renaming functions to their newest versions.
target_compile_definitions(standin_objects PRIVATE __CUDA_API_VERSION_INTERNAL)
target_link_libraries(standin_objects PUBLIC cg_zstd cg_lz4 Threads::Threads m)

function(standin_driver name version folder)
  add_library(${name} SHARED version.c)
  cudaguard_configure(${name})
  target_compile_definitions(${name} PRIVATE STANDIN_VERSION=${version})
  target_link_libraries(${name} PRIVATE standin_objects)
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL,-z,defs,-z,nodelete ${ARGN})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                           LIBRARY_OUTPUT_DIRECTORY ${cudaguard_BINARY_DIR}/${folder})

  add_library(${name}_assembler SHARED assembler.c)
  cudaguard_configure(${name}_assembler)
  target_compile_options(${name}_assembler PRIVATE -Wno-unused-parameter)
  set_target_properties(${name}_assembler PROPERTIES OUTPUT_NAME nvidia-ptxjitcompiler SOVERSION 1
                                                     LIBRARY_OUTPUT_DIRECTORY ${cudaguard_BINARY_DIR}/${folder})
  add_dependencies(${name} ${name}_assembler)
endfunction()

standin_driver(standin 13000 standin)
standin_driver(standin_new 13090 standin/new)
target_sources(standin_new PRIVATE new_driver.c)
target_compile_options(standin_new PRIVATE -Wno-unused-parameter)
target_compile_definitions(standin_new PRIVATE __CUDA_API_VERSION_INTERNAL)
standin_driver(standin_old 11080 standin/old LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/old_driver.map)
standin_driver(standin_ptxas 13000 standin/ptxas)
target_compile_definitions(standin_ptxas_assembler PRIVATE PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")
