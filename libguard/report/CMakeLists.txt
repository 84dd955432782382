cudaguard_component(cg_report USES cg_instrument cg_options cg_stack cg_support cg_xxhash Threads::Threads ${CMAKE_DL_LIBS})
