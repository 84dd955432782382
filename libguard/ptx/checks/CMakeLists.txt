cudaguard_component(cg_ptx_checks USES cg_ptx_emit)

# The exact check is written in PTX, and compiled in as the bytes of a C string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS verdict.ptx)
file(READ verdict.ptx verdict_bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," verdict_bytes ${verdict_bytes})
file(CONFIGURE OUTPUT verdict_source.c CONTENT "const char ptx_verdict_source[] = {${verdict_bytes}0};\n")
target_sources(cg_ptx_checks PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/verdict_source.c)
