# Each folder may use only those before it.
foreach(folder ir analysis emit checks)
  add_subdirectory(${folder})
endforeach()
cudaguard_component(cg_ptx USES cg_ptx_checks)
