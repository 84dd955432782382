# libcudaguard.so: the hooks in this folder, linked with libguard.
file(GLOB sources CONFIGURE_DEPENDS *.c *.S hooks/*.c libraries/*.c extents/*.c pools/*.c)

# This is an object library, because the linker would drop the hooks from an archive: nothing refers to them.
add_library(cg_shim OBJECT ${sources})
cudaguard_configure(cg_shim)
cudaguard_limit_frames(cg_shim)
# PyTorch's out-of-memory exception unwinds through our wrapper.
target_compile_options(cg_shim PRIVATE -fexceptions ${cudaguard_lto_objects})
target_link_libraries(cg_shim PUBLIC cg_core_calls ${CMAKE_DL_LIBS} Threads::Threads)

# cudaguard_link_library(<target>): makes a shared library of the shim and the core.
function(cudaguard_link_library target)
  cudaguard_configure(${target})
  target_link_libraries(${target} PRIVATE cg_shim)
  # nodelete keeps our exit handlers and thread valid after a dlclose. Bsymbolic makes the table of hooks point at our
  # functions even if another library defines their names. The build id is part of the cache's keys. The entry point
  # lets the library run as the assembler's process.
  target_link_options(${target} PRIVATE
    LINKER:--exclude-libs,ALL,--gc-sections,--build-id,-Bsymbolic-functions,-z,text,-z,nodelete,-z,now
    LINKER:--entry=cg_ptxas_process_main
    LINKER:--version-script=${cudaguard_SOURCE_DIR}/shim/exports.map)
  if(NOT CUDAGUARD_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:-z,defs)
  endif()
endfunction()

add_library(cudaguard SHARED)
cudaguard_link_library(cudaguard)
target_link_options(cudaguard PRIVATE ${cudaguard_lto_link})
set_target_properties(cudaguard PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${cudaguard_BINARY_DIR})

add_subdirectory(launcher)
add_subdirectory(python)
