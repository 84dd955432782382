cudaguard_component(cg_core USES cg_modules cg_report cg_stack cg_options cg_support cg_kernels Threads::Threads)
