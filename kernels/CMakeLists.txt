# Machine code for each family that this nvcc knows, and PTX for the GPUs that come later.
execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known_targets)
set(targets -gencode arch=compute_75,code=compute_75)
foreach(family 75 80 90 100 120)
  if(known_targets MATCHES "sm_${family}\n")
    list(APPEND targets -gencode arch=compute_${family},code=sm_${family})
  endif()
endforeach()

set(image ${CMAKE_CURRENT_BINARY_DIR}/own_kernels.fatbin)
add_custom_command(
  OUTPUT ${image}
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin --no-compress -maxrregcount=40 ${targets} -I${cudaguard_SOURCE_DIR}
          -o ${image} ${CMAKE_CURRENT_SOURCE_DIR}/own_kernels.cu
  DEPENDS own_kernels.cu own_kernels.h lanes.h own_kernels_abi.h checks_abi.h
  VERBATIM)

add_library(cg_kernels STATIC image.S ${image})
set_source_files_properties(image.S PROPERTIES OBJECT_DEPENDS ${image})
target_include_directories(cg_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
