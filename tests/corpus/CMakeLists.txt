add_executable(extract_ptx extract_ptx.c)
cudaguard_configure(extract_ptx)
target_link_libraries(extract_ptx PRIVATE cg_image)
