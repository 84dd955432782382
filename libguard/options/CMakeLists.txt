cudaguard_component(cg_options USES cg_support)
