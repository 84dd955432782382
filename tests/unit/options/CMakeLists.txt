cudaguard_unit_test(options SOURCES options.c USES cg_options)
