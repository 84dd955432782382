# Finds the libraries that we use. All but glibc and libgcc are static, so we load nothing into the guarded process.

include(CheckCSourceCompiles)
find_package(CUDAToolkit 12.0 REQUIRED)
find_package(Threads REQUIRED)

# libbacktrace ships in gcc's private folders, where other compilers don't look.
execute_process(COMMAND gcc -print-file-name= OUTPUT_VARIABLE gcc_folder OUTPUT_STRIP_TRAILING_WHITESPACE)

# Defines the target cg_<name> for a static library. `symbol` is one of its functions, with which we test that the
# archive links into a shared library; it is empty for a library that only the launcher uses. Further arguments are
# other headers from the same folder.
function(cudaguard_static_dependency name header archive symbol package)
  find_file(CUDAGUARD_${name}_HEADER ${header} HINTS ${gcc_folder}/include PATH_SUFFIXES libiberty json-c)
  find_library(CUDAGUARD_${name}_ARCHIVE ${archive} HINTS ${gcc_folder})
  if(NOT CUDAGUARD_${name}_HEADER OR NOT CUDAGUARD_${name}_ARCHIVE)
    message(FATAL_ERROR "cudaguard needs ${header} and ${archive}. On Debian or Ubuntu: apt-get install ${package}. "
                        "Elsewhere, add the folder that holds their include/ and lib/ to CMAKE_PREFIX_PATH.")
  endif()

  set(CMAKE_REQUIRED_QUIET TRUE)
  set(CMAKE_REQUIRED_FLAGS -fPIC)
  set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:-z,text,--exclude-libs,ALL)
  set(CMAKE_REQUIRED_LIBRARIES ${CUDAGUARD_${name}_ARCHIVE})
  if(symbol)
    check_c_source_compiles("int ${symbol}(void); int main(void) { return ${symbol}(); }" CUDAGUARD_${name}_LINKS)
  endif()
  if(symbol AND NOT CUDAGUARD_${name}_LINKS)
    unset(CUDAGUARD_${name}_LINKS CACHE)
    message(FATAL_ERROR "${CUDAGUARD_${name}_ARCHIVE} can't be linked into a shared library. "
                        "Set CUDAGUARD_${name}_ARCHIVE to a copy that was built with -fPIC.")
  endif()

  # Each header is reached through a generated one, so that its own folder stays off the include path. That folder
  # may also hold gcc's headers, which break clang, or this machine's glibc headers, which break a sysroot build.
  set(forwarder_folder ${cudaguard_BINARY_DIR}/dependencies)
  get_filename_component(header_folder ${CUDAGUARD_${name}_HEADER} DIRECTORY)
  foreach(file ${header} ${ARGN})
    file(CONFIGURE OUTPUT ${forwarder_folder}/${file} CONTENT "#include \"${header_folder}/${file}\"\n")
  endforeach()
  add_library(cg_${name} INTERFACE)
  target_include_directories(cg_${name} SYSTEM INTERFACE ${forwarder_folder})
  target_link_libraries(cg_${name} INTERFACE ${CUDAGUARD_${name}_ARCHIVE})
endfunction()

cudaguard_static_dependency(zstd zstd.h libzstd.a ZSTD_decompress libzstd-dev zstd_errors.h)
cudaguard_static_dependency(lz4 lz4.h liblz4.a LZ4_decompress_safe liblz4-dev)
cudaguard_static_dependency(xxhash xxhash.h libxxhash.a XXH3_128bits libxxhash-dev)
cudaguard_static_dependency(backtrace backtrace.h libbacktrace.a backtrace_pcinfo gcc)
cudaguard_static_dependency(iberty demangle.h libiberty.a cplus_demangle_v3_callback libiberty-dev)
cudaguard_static_dependency(json_c json_tokener.h libjson-c.a "" libjson-c-dev json_object.h
  json_object_iterator.h)
