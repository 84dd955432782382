# Each folder may use only those before it.
foreach(folder state mirror findings heap calls)
  add_subdirectory(${folder})
endforeach()
