cudaguard_unit_test(prefault SOURCES test_prefault.c USES cg_support)
