foreach(topic parsing control_flow provenance planning rewriting)
  cudaguard_unit_test(ptx_${topic} SOURCES ${topic}.c fixture.c USES cg_ptx)
endforeach()
target_link_options(test_ptx_rewriting PRIVATE LINKER:--wrap=calloc LINKER:--wrap=realloc)
