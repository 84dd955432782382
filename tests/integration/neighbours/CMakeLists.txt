# What the library shares a process with in the tests, and a copy of it whose allocations can be made to fail.
function(neighbour name)
  cudaguard_configure(${name})
  set(folder ${cudaguard_BINARY_DIR}/tests/programs)
  set_target_properties(${name} PROPERTIES PREFIX "" SKIP_BUILD_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${folder}
                                           RUNTIME_OUTPUT_DIRECTORY ${folder})
  target_link_libraries(${name} PRIVATE ${ARGN} ${CMAKE_DL_LIBS})
endfunction()

add_executable(plugin_host plugin_host.c)
neighbour(plugin_host)
add_library(plugin MODULE plugin.c)
neighbour(plugin program_helpers standin)
add_library(dlsym_hook MODULE dlsym_hook.c)
neighbour(dlsym_hook)
add_library(detach MODULE detach.c)
neighbour(detach standin)

add_library(starved_cudaguard MODULE starvation.c)
cudaguard_link_library(starved_cudaguard)
neighbour(starved_cudaguard)
foreach(function malloc calloc realloc reallocarray strdup strndup mmap pthread_create)
  target_link_options(starved_cudaguard PRIVATE LINKER:--wrap=${function})
endforeach()
