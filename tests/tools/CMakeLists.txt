add_executable(rewrite_ptx rewrite_ptx.c)
cudaguard_configure(rewrite_ptx)
target_link_libraries(rewrite_ptx PRIVATE cg_ptx)
