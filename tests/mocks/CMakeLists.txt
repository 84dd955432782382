# Small libraries with the binary interfaces of frameworks. They find the driver through the program that loads them.
enable_language(CXX)

add_library(mock_c10 SHARED c10.cpp)
cudaguard_configure(mock_c10)
set_target_properties(mock_c10 PROPERTIES OUTPUT_NAME c10_cuda LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(program_torch_pool mock_c10)

add_library(mock_torch_cuda MODULE torch_cuda.cpp)
cudaguard_configure(mock_torch_cuda)
target_link_libraries(mock_torch_cuda PRIVATE mock_c10)
set_target_properties(mock_torch_cuda PROPERTIES OUTPUT_NAME torch_cuda LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_features(mock_c10 PUBLIC cxx_std_17)

add_library(mock_nvshmem SHARED nvshmem.c)
cudaguard_configure(mock_nvshmem)
set_target_properties(mock_nvshmem PROPERTIES OUTPUT_NAME nvshmem_host)
target_link_options(mock_nvshmem PRIVATE LINKER:--default-symver) # the real library's symbols have versions too
target_link_libraries(program_nvshmem PRIVATE mock_nvshmem)
set_target_properties(program_nvshmem PROPERTIES SKIP_BUILD_RPATH OFF)

function(mock_pool name source)
  add_library(mock_${name} MODULE ${source})
  cudaguard_configure(mock_${name})
  target_compile_definitions(mock_${name} PRIVATE ${ARGN})
  set_target_properties(mock_${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(program_pools mock_${name})
endfunction()

mock_pool(rmm-25.08 rmm.c SPACE="3rmm" HAS_ALIGNMENT=0)
mock_pool(rmm-26.10 rmm.c SPACE="3rmm10_RMM_26_10" HAS_ALIGNMENT=1)
mock_pool(rmm-unknown rmm.c SPACE="3rmm9_RMM_99_2" HAS_ALIGNMENT=1)
mock_pool(ggml-base ggml.c)
mock_pool(kokkoscore kokkos.cpp)
