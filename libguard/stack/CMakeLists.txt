cudaguard_component(cg_stack USES cg_support cg_backtrace cg_iberty cg_xxhash Threads::Threads ${CMAKE_DL_LIBS})
