# Everything but glibc and libgcc is linked statically, so that we bring nothing into the guarded process.

find_package(CUDAToolkit 12.0 REQUIRED)
find_package(Threads REQUIRED)

function(cudaguard_static_dependency name header archive package)
  # libbacktrace ships in gcc's private folders, where other compilers don't look.
  execute_process(COMMAND gcc -print-file-name= OUTPUT_VARIABLE gcc_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_file(CUDAGUARD_${name}_HEADER ${header} HINTS ${gcc_folder}/include PATH_SUFFIXES libiberty)
  find_library(CUDAGUARD_${name}_ARCHIVE ${archive} HINTS ${gcc_folder})
  if(NOT CUDAGUARD_${name}_HEADER OR NOT CUDAGUARD_${name}_ARCHIVE)
    message(FATAL_ERROR "cudaguard needs ${header} and ${archive}. On Debian or Ubuntu: apt-get install ${package}")
  endif()
  get_filename_component(header_folder ${CUDAGUARD_${name}_HEADER} DIRECTORY)
  add_library(cg_${name} INTERFACE)
  target_compile_options(cg_${name} INTERFACE "SHELL:-idirafter \"${header_folder}\"")
  target_link_libraries(cg_${name} INTERFACE ${CUDAGUARD_${name}_ARCHIVE})
endfunction()

cudaguard_static_dependency(zstd zstd.h libzstd.a libzstd-dev)
cudaguard_static_dependency(lz4 lz4.h liblz4.a liblz4-dev)
cudaguard_static_dependency(xxhash xxhash.h libxxhash.a libxxhash-dev)
cudaguard_static_dependency(backtrace backtrace.h libbacktrace.a gcc)
cudaguard_static_dependency(iberty demangle.h libiberty.a libiberty-dev)
