cudaguard_component(cg_ptx_checks USES cg_ptx_emit)

# Our device functions are written in PTX, and compiled in as the bytes of C strings.
foreach(name exact_check unwritten)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name}.ptx)
  file(READ ${name}.ptx source_bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," source_bytes ${source_bytes})
  file(CONFIGURE OUTPUT ${name}_source.c CONTENT "const char ptx_${name}_source[] = {${source_bytes}0};\n")
  target_sources(cg_ptx_checks PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}_source.c)
endforeach()
