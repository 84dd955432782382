cudaguard_component(cg_stack USES cg_support Threads::Threads ${CMAKE_DL_LIBS})
# Private, because libbacktrace's header lies among gcc's own, and gcc's <stdatomic.h> doesn't suit other compilers.
target_link_libraries(cg_stack PRIVATE cg_backtrace cg_iberty cg_xxhash)
