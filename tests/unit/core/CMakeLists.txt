cudaguard_unit_test(core SOURCES test_core.c USES cg_core_calls)
