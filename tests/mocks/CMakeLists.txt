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
