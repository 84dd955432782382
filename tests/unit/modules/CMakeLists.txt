cudaguard_unit_test(cache SOURCES cache.c USES cg_modules)
