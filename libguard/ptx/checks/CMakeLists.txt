cudaguard_component(cg_ptx_checks USES cg_ptx_emit)

# The exact check is written in PTX, and compiled in as the bytes of a C string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS exact_check.ptx)
file(READ exact_check.ptx source_bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," source_bytes ${source_bytes})
file(CONFIGURE OUTPUT exact_check_source.c CONTENT "const char ptx_exact_check_source[] = {${source_bytes}0};\n")
target_sources(cg_ptx_checks PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/exact_check_source.c)
