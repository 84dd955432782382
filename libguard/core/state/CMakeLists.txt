cudaguard_component(cg_core_state USES cg_modules cg_report cg_stack cg_options cg_support Threads::Threads)
