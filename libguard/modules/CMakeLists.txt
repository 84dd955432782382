cudaguard_component(cg_modules USES cg_image cg_ptx cg_sass cg_options cg_report cg_stack cg_xxhash Threads::Threads ${CMAKE_DL_LIBS})
