add_executable(chance_matches EXCLUDE_FROM_ALL chance_matches.c)
cudaguard_configure(chance_matches)

# The timer for outside.py. It is left out where the toolkit has no CUPTI.
find_path(CUPTI_HEADERS cupti.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
if(NOT CUPTI_HEADERS OR NOT TARGET CUDA::cupti)
  return()
endif()

# Bare programs load the timer too, and they have no sanitizer's runtime.
set(CUDAGUARD_SANITIZE "")

add_library(kernel_timer MODULE kernel_timer.c)
cudaguard_configure(kernel_timer)
target_include_directories(kernel_timer SYSTEM PRIVATE ${CUPTI_HEADERS})
target_link_libraries(kernel_timer PRIVATE CUDA::cupti)
