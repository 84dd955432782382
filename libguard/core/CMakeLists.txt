cudaguard_component(cg_core USES cg_modules cg_report cg_stack cg_options cg_support cg_kernels Threads::Threads)
file(GLOB sources */*.c)
target_sources(cg_core PRIVATE ${sources})
